#include "client/cp/cp.h"
#include "common/path.h"

/* Links stay links. */
static Archive *read_tree(const char *source) {
    Archive *tree = archive_read_disk_new();

    archive_read_disk_set_behavior(tree, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL |
                                             ARCHIVE_READDISK_NO_FFLAGS |
                                             ARCHIVE_READDISK_NO_SPARSE);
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

bool pack(const char *source, const char *top, int to, GError **error) {
    g_autoptr(Archive) tree = read_tree(source);
    g_autoptr(Archive) stream = archive_write_new();
    if (archive_write_set_format_gnutar(stream) != ARCHIVE_OK ||
        archive_write_open_fd(stream, to) != ARCHIVE_OK)
        return fail_to_copy(stream, source, error);
    ArchiveEntry *entry = NULL;
    int result = 0;
    while ((result = archive_read_next_header(tree, &entry)) == ARCHIVE_OK) {
        g_autofree char *path = g_strdup(archive_entry_pathname(entry));
        g_autofree char *renamed = path_rebase(path, source, top);
        mode_t type = archive_entry_filetype(entry);
        archive_read_disk_descend(tree);
        if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
            warning_print("not copying %s: it is no file, folder or link", path);
            continue;
        }
        archive_entry_copy_pathname(entry, renamed);
        if (archive_write_header(stream, entry) < ARCHIVE_WARN)
            return fail_to_copy(stream, path, error);
        if (type == AE_IFREG && !progress_copy(tree, stream, -1, path, error))
            return false;
    }
    return (result == ARCHIVE_EOF || fail_to_copy(tree, source, error)) &&
           (archive_write_close(stream) == ARCHIVE_OK || fail_to_copy(stream, source, error));
}
