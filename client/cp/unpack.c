/* The stream is the workspace's, and may say anything. */

#include "client/cp/cp.h"
#include "common/path.h"

enum { BLOCK = 256 * 1024 };
/* Without ARCHIVE_EXTRACT_PERM, modes obey the umask and lose their set-id bits. */
#define SAFELY                                                                                     \
    (ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT |                           \
     ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS | ARCHIVE_EXTRACT_TIME)

/* Puts an entry under `top`, if it lies under the stream's own first one. */
static bool place(ArchiveEntry *entry, const char *first, const char *top, GError **error) {
    const char *path = archive_entry_pathname(entry);
    const char *linked = archive_entry_hardlink(entry);
    g_autofree char *placed = path_rebase(path, first, top);
    g_autofree char *placed_link = linked ? path_rebase(linked, first, top) : NULL;
    /* Data on a hard link would be written through it. */
    if (!placed || (linked && (!placed_link || archive_entry_size(entry) > 0)))
        return fail(error, ERROR_REFUSED,
                    "the workspace sent %s, which leads out of what was asked for", path);
    archive_entry_copy_pathname(entry, placed);
    if (linked)
        archive_entry_copy_hardlink(entry, placed_link);
    return true;
}

bool unpack(int from, const char *top, GError **error) {
    g_autoptr(Archive) stream = archive_read_new();
    g_autoptr(Archive) disk = archive_write_disk_new();
    g_autofree char *first = NULL;
    archive_read_support_format_tar(stream);
    archive_write_disk_set_options(disk, SAFELY);
    ArchiveEntry *entry = NULL;
    int result = archive_read_open_fd(stream, from, BLOCK);
    while (result == ARCHIVE_OK &&
           (result = archive_read_next_header(stream, &entry)) == ARCHIVE_OK) {
        g_autofree char *path = g_strdup(archive_entry_pathname(entry));
        mode_t type = archive_entry_filetype(entry);
        if (!path || (!first && type != AE_IFREG && type != AE_IFDIR))
            return fail(error, ERROR_REFUSED, "the workspace sent neither a file nor a folder");
        if (!first)
            first = g_strndup(path, strcspn(path, "/"));
        if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK &&
            !archive_entry_hardlink(entry)) {
            warning_print("not copying %s: it is no file, folder or link", path);
            continue;
        }
        if (!place(entry, first, top, error))
            return false;
        if (archive_write_header(disk, entry) != ARCHIVE_OK)
            return fail_archive(disk, path, error);
        if (!progress_copy(stream, disk, path, error))
            return false;
    }
    return (result == ARCHIVE_EOF || fail_archive(stream, top, error)) &&
           (archive_write_close(disk) == ARCHIVE_OK || fail_archive(disk, top, error));
}
