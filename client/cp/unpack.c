/* The stream is the workspace's, and may say anything; the workspace may also be changing the
 * destination meanwhile. So each entry is made by descriptor, through no link. */

#include <fcntl.h>
#include <sys/stat.h>

#include "client/cp/cp.h"
#include "common/file.h"
#include "common/path.h"

enum { BLOCK = 256 * 1024 };

static bool write_file(Archive *stream, ArchiveEntry *entry, int folder, const char *name,
                       GError **error) {
    const char *path = archive_entry_pathname(entry);
    /* A new file, and so none that has another name. It gets no set-id bit. */
    auto_fd file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          archive_entry_perm(entry) & 0777);
    if (file < 0)
        return fail_errno(error, "cannot copy %s", path);
    if (!progress_copy(stream, NULL, file, path, error))
        return false;
    futimens(file, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {archive_entry_mtime(entry)}});
    return true;
}

static bool make(Archive *stream, ArchiveEntry *entry, int destination, const char *path,
                 GError **error) {
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    auto_fd folder = file_open_without_links(destination, parent, O_PATH | O_DIRECTORY);
    if (folder < 0 && errno == ELOOP)
        return fail(error, ERROR_REFUSED, "cannot copy %s: its path holds a link", path);
    if (folder < 0)
        return fail_errno(error, "cannot copy %s", path);
    mode_t type = archive_entry_filetype(entry);
    if (type == AE_IFDIR)
        return mkdirat(folder, name, (archive_entry_perm(entry) & 0777) | 0700) == 0 ||
               errno == EEXIST || fail_errno(error, "cannot copy %s", path);
    if (unlinkat(folder, name, 0) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot replace %s", path);
    if (type == AE_IFREG)
        return write_file(stream, entry, folder, name, error);
    return (archive_entry_symlink(entry) &&
            symlinkat(archive_entry_symlink(entry), folder, name) == 0) ||
           fail_errno(error, "cannot copy %s", path);
}

/* Where an entry goes, if it lies under the stream's first one. `first` is NULL for that one. */
static char *place(ArchiveEntry *entry, const char *first, const char *top) {
    const char *path = archive_entry_pathname(entry);
    mode_t type = archive_entry_filetype(entry);
    g_autofree char *framed = g_strconcat("/", path, "/", NULL);
    if (!path || archive_entry_hardlink(entry) || strstr(framed, "/../"))
        return NULL;
    if (!first)
        return type == AE_IFREG || type == AE_IFDIR ? g_strdup(top) : NULL;
    const char *rest = path_below(path, first);
    if (!rest || !rest[strspn(rest, "/")])
        return NULL;
    char *placed = g_build_filename(top, rest, NULL);
    while (g_str_has_suffix(placed, "/"))
        placed[strlen(placed) - 1] = '\0';
    return placed;
}

bool unpack(int from, int destination, const char *top, GError **error) {
    g_autoptr(Archive) stream = archive_read_new();
    g_autofree char *first = NULL;
    archive_read_support_format_tar(stream);
    ArchiveEntry *entry = NULL;
    int result = archive_read_open_fd(stream, from, BLOCK);
    while (result == ARCHIVE_OK &&
           (result = archive_read_next_header(stream, &entry)) == ARCHIVE_OK) {
        const char *sent = archive_entry_pathname(entry);
        g_autofree char *path = place(entry, first, top);
        mode_t type = archive_entry_filetype(entry);
        if (!path)
            return fail(error, ERROR_REFUSED,
                        "the workspace sent %s, which leads out of what was asked for",
                        sent ? sent : "an entry");
        if (!first)
            first = g_strndup(sent, strcspn(sent, "/"));
        if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK)
            warning_print("not copying %s: it is no file, folder or link", sent);
        else if (!make(stream, entry, destination, path, error))
            return false;
    }
    return result == ARCHIVE_EOF || fail_to_copy(stream, top, error);
}
