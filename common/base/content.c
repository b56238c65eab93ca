#include "common/base/content.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/file.h"

void content_clear(Content *content) {
    g_clear_pointer(&content->bytes, g_bytes_unref);
}

Content content_new(ContentKind kind, GBytes *bytes) {
    Content content = {kind, bytes, .status.st_mtim.tv_nsec = UTIME_NOW};
    g_autofree char *digest = bytes ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes) : NULL;
    g_snprintf(content.version, sizeof content.version, "%c%s", kind, digest ? digest : "");
    content.status.st_mode = kind == CONTENT_PROGRAM ? 0755 : 0644;
    return content;
}

int content_open_parent(int folder, const char *path, const char **name) {
    g_autofree char *parent = g_path_get_dirname(path);
    *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return file_open_without_links(folder, parent, O_PATH | O_DIRECTORY);
}

static GBytes *read_link(int link) {
    char target[PATH_MAX];
    ssize_t size = readlinkat(link, "", target, sizeof target);
    return size < 0 ? NULL : g_bytes_new(target, size);
}

static GBytes *read_file(int folder, const char *path, struct stat *status) {
    auto_fd file = file_open_without_links(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (file < 0 || fstat(file, status) < 0 || !S_ISREG(status->st_mode) ||
        status->st_size > CONTENT_BYTES_MAX)
        return NULL;
    g_autofree char *bytes = g_malloc(status->st_size + 1);
    ssize_t size = read(file, bytes, status->st_size);
    return size < 0 ? NULL : g_bytes_new_take(g_steal_pointer(&bytes), size);
}

Content content_read(int folder, const char *path) {
    struct stat status = {0};
    auto_fd node = file_open_without_links(folder, path, O_PATH | O_NOFOLLOW);
    if (node < 0 || fstat(node, &status) < 0) {
        bool is_gone = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
        return content_new(is_gone ? CONTENT_NONE : CONTENT_UNREADABLE, NULL);
    }
    ContentKind kind = CONTENT_NONE;
    GBytes *bytes = NULL;
    if (S_ISLNK(status.st_mode)) {
        bytes = read_link(node);
        kind = CONTENT_LINK;
    } else if (S_ISREG(status.st_mode)) {
        bytes = read_file(folder, path, &status);
        kind = status.st_mode & S_IXUSR ? CONTENT_PROGRAM : CONTENT_FILE;
    }
    Content content = content_new(kind && !bytes ? CONTENT_UNREADABLE : kind, bytes);
    content.status = status;
    return content;
}

static int make_parent(int folder, const char *path, const char **name) {
    int parent = content_open_parent(folder, path, name);
    g_autofree char *above = g_path_get_dirname(path);
    if (parent < 0 && errno == ENOENT && *name != path && content_make_folder(folder, above))
        parent = content_open_parent(folder, path, name);
    return parent;
}

bool content_make_folder(int folder, const char *path) {
    const char *name = NULL;
    auto_fd parent = make_parent(folder, path, &name);
    return parent >= 0 && (mkdirat(parent, name, 0755) == 0 || errno == EEXIST);
}

bool content_remove_folder(int folder, const char *path) {
    const char *name = NULL;
    auto_fd parent = content_open_parent(folder, path, &name);
    return parent >= 0 && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* A file that was private stays so, and takes only the bit that git tracks. */
static mode_t mode_for(const Content *content, const struct stat *old) {
    mode_t mode = (S_ISREG(old->st_mode) ? old->st_mode : content->status.st_mode & 0755) & 0666;
    return content->kind == CONTENT_PROGRAM ? mode | S_IXUSR | (mode & 0444) >> 2 : mode;
}

static bool write_file(int parent, const char *name, const Content *content,
                       const struct stat *old) {
    enum { FLAGS = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };
    size_t size = 0;
    const void *bytes = g_bytes_get_data(content->bytes, &size);
    auto_fd locked =
        S_ISREG(old->st_mode) && !(old->st_mode & S_IWUSR) ? openat(parent, name, FLAGS) : -1;
    if (locked >= 0)
        fchmod(locked, (old->st_mode & ACCESSPERMS) | S_IWUSR);
    auto_fd file = openat(parent, name, FLAGS | O_WRONLY | O_CREAT, 0600);
    /* The room first, so that a full disk leaves the old content whole. */
    if (file < 0 || (size > 0 && fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) < 0 &&
                     errno != EOPNOTSUPP))
        return false;
    if (!file_write_all(file, bytes, size) || ftruncate(file, (off_t)size) < 0)
        return false;
    /* Neither can be set on a file that is writable, but another user's. */
    futimens(file, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, content->status.st_mtim});
    mode_t mode = mode_for(content, old);
    return fchmod(file, mode) == 0 || mode == (old->st_mode & ALLPERMS);
}

bool content_write(int folder, const char *path, const Content *content) {
    const char *name = NULL;
    struct stat old = {0};
    auto_fd parent = (content->kind ? make_parent : content_open_parent)(folder, path, &name);
    if (parent < 0 || content->kind == CONTENT_UNREADABLE) {
        errno = parent < 0 ? errno : EFBIG;
        return !content->kind && errno == ENOENT;
    }
    fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW);
    bool is_file = content->kind == CONTENT_FILE || content->kind == CONTENT_PROGRAM;
    /* A file's other names must keep what they have. */
    if (old.st_mode && !(is_file && S_ISREG(old.st_mode) && old.st_nlink == 1) &&
        unlinkat(parent, name, S_ISDIR(old.st_mode) ? AT_REMOVEDIR : 0) < 0)
        return false;
    if (content->kind != CONTENT_LINK)
        return !is_file || write_file(parent, name, content, &old);
    g_autofree char *target =
        g_strndup(g_bytes_get_data(content->bytes, NULL), g_bytes_get_size(content->bytes));
    return symlinkat(target, parent, name) == 0;
}
