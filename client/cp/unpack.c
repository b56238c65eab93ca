/* The stream is the workspace's, and may say anything; the workspace may also be changing the
 * destination meanwhile. So each entry is made by descriptor, through no link. */

#include <fcntl.h>
#include <sys/stat.h>

#include "client/cp/cp.h"
#include "common/base/file.h"
#include "common/base/path.h"

enum { BLOCK = 256 * 1024, COMPARED_MAX = 64 * 1024 * 1024 };

typedef struct {
    const Copying *copying;
    Staging *staging;
    const char *top;
    Archive *stream;
    ArchiveEntry *entry;
    char *left_out; /* the latest entry to be, which takes along what is in it */
} Unpacker;

/* `read` is its content, if that has been taken from the stream already. */
static bool fill(const Unpacker *unpacker, int file, const char *read, const char *path,
                 GError **error) {
    gint64 size = archive_entry_size(unpacker->entry);
    if (!(read ? file_write_all(file, read, size) || fail_errno(error, "cannot copy %s", path)
               : progress_copy(unpacker->stream, size, NULL, file, path, error)))
        return false;
    futimens(file,
             (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {archive_entry_mtime(unpacker->entry)}});
    return true;
}

static bool make(const Unpacker *unpacker, const char *path, const char *read, GError **error) {
    ArchiveEntry *entry = unpacker->entry;
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    auto_fd folder =
        file_open_without_links(unpacker->staging->destination, parent, O_PATH | O_DIRECTORY);
    if (folder < 0 && errno == ELOOP)
        return fail(error, ERROR_REFUSED, "cannot copy %s: its path holds a link", path);
    if (folder < 0)
        return fail_errno(error, "cannot copy %s", path);
    /* No set-id bit. */
    mode_t mode = archive_entry_perm(entry) & 0777;
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return mkdirat(folder, name, mode | 0700) == 0 || errno == EEXIST ||
               fail_errno(error, "cannot copy %s", path);

    g_autofree char *temporary = staging_name();
    if (archive_entry_filetype(entry) == AE_IFLNK) {
        const char *target = archive_entry_symlink(entry);
        if (symlinkat(target ? target : "", folder, temporary) < 0)
            return fail_errno(error, "cannot copy %s", path);
        return staging_add(unpacker->staging, folder, temporary, path, error);
    }
    int file = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return fail_errno(error, "cannot copy %s", path);
    bool is_whole = fill(unpacker, file, read, path, error);
    /* Over NFS, a full disk shows only now. */
    if (close(file) < 0 && is_whole)
        is_whole = fail_errno(error, "cannot copy %s", path);
    if (!is_whole)
        unlinkat(folder, temporary, 0);
    return is_whole && staging_add(unpacker->staging, folder, temporary, path, error);
}

/* `read` gets the entry's content, if that had to be taken from the stream. */
static bool is_same_as(const Unpacker *unpacker, const char *original, char **read) {
    ArchiveEntry *entry = unpacker->entry;
    struct stat status;
    if (lstat(original, &status) < 0 || (status.st_mode & S_IFMT) != archive_entry_filetype(entry))
        return false;
    if (S_ISLNK(status.st_mode)) {
        g_autofree char *target = g_file_read_link(original, NULL);
        return g_strcmp0(target, archive_entry_symlink(entry)) == 0;
    }
    size_t size = 0;
    g_autofree char *known = file_read_plain(original, COMPARED_MAX, &size);
    if (!known || archive_entry_size(entry) != (gint64)size ||
        ((status.st_mode ^ archive_entry_perm(entry)) & S_IXUSR))
        return false;
    /* A stream that fails here fails at its next header too, and then nothing is replaced. */
    *read = g_malloc0(size + 1);
    return archive_read_data(unpacker->stream, *read, size) == (la_ssize_t)size &&
           memcmp(*read, known, size) == 0;
}

static bool take(Unpacker *unpacker, const char *below, GError **error) {
    g_autofree char *path = g_build_filename(unpacker->top, below, NULL);
    mode_t type = archive_entry_filetype(unpacker->entry);
    if (unpacker->left_out && path_is_within(below, unpacker->left_out))
        return true;
    if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
        warning_print("not copying %s: it is no file, folder or link", path);
        return true;
    }
    const Copying *copying = unpacker->copying;
    g_auto(Objection) objection = object_to_copy_out(copying, below, unpacker->entry);
    g_autofree char *read = NULL;
    if (objection.reason &&
        !(objection.original && is_same_as(unpacker, objection.original, &read))) {
        g_free(unpacker->left_out);
        unpacker->left_out = g_strdup(below);
        return objection_report(&objection, *below ? path : copying->inside, !*below, error);
    }
    /* Under review, most of a copy onto the project is the host's own files. */
    g_autofree char *outside = g_build_filename(copying->outside, below, NULL);
    return objection.is_destination || copying->is_in_place ||
           (copying->overlaps && !read && archive_entry_sparse_count(unpacker->entry) == 0 &&
            is_same_as(unpacker, outside, &read)) ||
           make(unpacker, path, read, error);
}

/* An entry's path below the stream's first one, in its one spelling; NULL if it lies elsewhere.
 * `first` is NULL for that one. */
static char *place(ArchiveEntry *entry, const char *first) {
    const char *path = archive_entry_pathname(entry);
    mode_t type = archive_entry_filetype(entry);
    g_autofree char *framed = g_strconcat("/", path, "/", NULL);
    if (!path || archive_entry_hardlink(entry) || strstr(framed, "/../"))
        return NULL;
    if (!first)
        return type == AE_IFREG || type == AE_IFDIR ? g_strdup("") : NULL;
    const char *rest = path_below(path, first);
    g_autofree char *normal = rest ? g_canonicalize_filename(rest + strspn(rest, "/"), "/") : NULL;
    return normal && normal[1] ? g_strdup(normal + 1) : NULL;
}

bool unpack(const Copying *copying, int from, Staging *staging, const char *top, GError **error) {
    g_autoptr(Archive) stream = archive_read_new();
    g_autofree char *first = NULL;
    Unpacker unpacker = {copying, staging, top, stream};
    archive_read_support_format_tar(stream);
    int result = archive_read_open_fd(stream, from, BLOCK);
    bool sound = true;
    while (sound && result == ARCHIVE_OK &&
           (result = archive_read_next_header(stream, &unpacker.entry)) == ARCHIVE_OK) {
        const char *sent = archive_entry_pathname(unpacker.entry);
        g_autofree char *below = place(unpacker.entry, first);
        if (below && !first)
            first = g_strndup(sent, strcspn(sent, "/"));
        sound = below ? take(&unpacker, below, error)
                      : fail(error, ERROR_REFUSED,
                             "the workspace sent %s, which leads out of what was asked for",
                             sent ? sent : "an entry");
    }
    g_free(unpacker.left_out);
    return sound && (result == ARCHIVE_EOF || fail_to_copy(stream, top, error));
}
