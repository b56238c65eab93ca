#include <fcntl.h>

#include "client/cp/cp.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"

/* Links stay links. */
static Archive *read_tree(const char *source) {
    Archive *tree = archive_read_disk_new();

    archive_read_disk_set_behavior(tree, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL |
                                             ARCHIVE_READDISK_NO_FFLAGS);
    archive_read_disk_open(tree, source);
    return tree;
}

guint64 pack_measure(const char *source) {
    g_autoptr(Archive) tree = read_tree(source);
    guint64 total = 0;
    for (ArchiveEntry *entry = NULL; archive_read_next_header(tree, &entry) == ARCHIVE_OK;
         archive_read_disk_descend(tree))
        total += archive_entry_filetype(entry) == AE_IFREG ? archive_entry_size(entry) : 0;
    return total;
}

/* libarchive writes holes only in the pax format, and there it cuts long names short. So tar adds
 * an archive of its own to the stream, and the receiver reads on past its end. */
static bool pack_sparse(const char *path, const char *name, int to, GError **error) {
    g_autoptr(GString) rename = g_string_new("--transform=s\1.*\1");
    for (const char *at = name; *at; at++)
        g_string_append_printf(rename, strchr("\\&\1", *at) ? "\\%c" : "%c", *at);
    g_string_append_c(rename, '\1');
    auto_fd file = file_open_without_links(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    if (file < 0)
        return fail_errno(error, "cannot copy %s", path);
    return process_succeeds((Process){ARGV("env", "--unset=TAR_OPTIONS", "tar", "--format=gnu",
                                           "--sparse", "--dereference", "--absolute-names",
                                           rename->str, "-cf", "-", "/dev/stdin"),
                                      .input_fd = file, .output_fd = to, .name = "tar"},
                            error) ||
           context(error, "cannot copy %s", path);
}

static bool pack_entry(const Copying *copying, const char *top, Archive *tree, ArchiveEntry *entry,
                       Archive *stream, int to, GError **error) {
    g_autofree char *path = g_strdup(archive_entry_pathname(entry));
    g_autofree char *renamed = path_rebase(path, copying->outside, top);
    const char *below = path_below(path, copying->outside);
    mode_t type = archive_entry_filetype(entry);
    g_auto(Objection) objection = object_to_copy_in(copying, below);
    if (objection.reason)
        return g_strcmp0(objection.original, path) == 0 ||
               objection_report(&objection, path, !*below, error);
    archive_read_disk_descend(tree);
    if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
        warning_print("not copying %s: it is no file, folder or link", path);
        return true;
    }
    if (copying->is_in_place)
        return true;
    if (archive_entry_sparse_count(entry) > 0) {
        progress_advance(archive_entry_size(entry));
        return (archive_write_finish_entry(stream) == ARCHIVE_OK ||
                fail_to_copy(stream, path, error)) &&
               pack_sparse(path, renamed, to, error);
    }
    archive_entry_copy_pathname(entry, renamed);
    if (archive_write_header(stream, entry) < ARCHIVE_WARN)
        return fail_to_copy(stream, path, error);
    return type != AE_IFREG ||
           progress_copy(tree, archive_entry_size(entry), stream, -1, path, error);
}

bool pack(const Copying *copying, const char *top, int to, GError **error) {
    const char *source = copying->outside;
    g_autoptr(Archive) tree = read_tree(source);
    g_autoptr(Archive) stream = archive_write_new();
    /* With no buffer, for pack_sparse(). */
    if (archive_write_set_format_gnutar(stream) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(stream, 0) != ARCHIVE_OK ||
        archive_write_open_fd(stream, to) != ARCHIVE_OK)
        return fail_to_copy(stream, source, error);
    ArchiveEntry *entry = NULL;
    int result = 0;
    while ((result = archive_read_next_header(tree, &entry)) == ARCHIVE_OK)
        if (!pack_entry(copying, top, tree, entry, stream, to, error))
            return false;
    return (result == ARCHIVE_EOF || fail_to_copy(tree, source, error)) &&
           (archive_write_close(stream) == ARCHIVE_OK || fail_to_copy(stream, source, error));
}
