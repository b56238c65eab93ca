#include "helpers/review/below.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "common/base/quantity.h"
#include "common/base/text.h"

enum { BLOCK = 65536 };

int open_below(int root, const char *path, int flags) {
    struct open_how how = {.flags = flags | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof how);
}

struct stat examine(int root, const char *path) {
    struct stat status = {0};
    auto_fd fd = open_below(root, *path ? path : ".", O_PATH | O_NOFOLLOW);
    if (fd >= 0)
        fstat(fd, &status);
    return status;
}

Stamp stamp_of(const struct stat *status) {
    /* What is in a folder is compared by itself. */
    if (S_ISDIR(status->st_mode))
        return (Stamp){status->st_mode};
    return (Stamp){status->st_mode, status->st_ino, status->st_size,
                   (guint64)status->st_ctim.tv_sec * 1000000000 + status->st_ctim.tv_nsec};
}

Stamp stamp_at(int root, const char *path) {
    struct stat status = examine(root, path);
    return stamp_of(&status);
}

bool stamps_equal(Stamp a, Stamp b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

GPtrArray *list_folder(int root, const char *path) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    auto_fd folder = open_below(root, *path ? path : ".", O_PATH | O_DIRECTORY);
    g_autofree char *by_fd = g_strdup_printf("/proc/self/fd/%d", folder);
    g_autoptr(GDir) entries = g_dir_open(by_fd, 0, NULL);
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, strings_compare);
    return names;
}

char *path_join(const char *folder, const char *name) {
    return g_strconcat(folder, *folder ? "/" : "", name, NULL);
}

void add_folders_above(GHashTable *set, const char *path) {
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        g_hash_table_add(set, g_strndup(path, slash - path));
}

int open_parent(int root, const char *path, const char **name) {
    g_autofree char *parent = g_path_get_dirname(path);
    *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return open_below(root, parent, O_PATH | O_DIRECTORY);
}

char *read_link(int root, const char *path) {
    char target[PATH_MAX];
    auto_fd link = open_below(root, path, O_PATH | O_NOFOLLOW);
    ssize_t size = readlinkat(link, "", target, sizeof target);
    return g_strndup(target, MAX(size, 0));
}

int open_file(int root, const char *path) {
    struct stat status;
    auto_fd file = open_below(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? g_steal_fd(&file)
                                                                             : -1;
}

/* Where data next begins: `size` if only a hole is left, and -1 on failure. */
static off_t next_data(int file, off_t from, off_t size) {
    off_t at = lseek(file, from, SEEK_DATA);
    return at < 0 && errno == ENXIO ? size : MIN(at, size);
}

static bool copy_data(int from, int to, off_t size) {
    for (off_t at = 0; (at = next_data(from, at, size)) < size;) {
        off_t end = at < 0 ? -1 : lseek(from, at, SEEK_HOLE);
        if (end < 0 || lseek(to, at, SEEK_SET) < 0)
            return false;
        /* If the file shrinks meanwhile, sendfile() gives 0 and sets no errno. */
        errno = EAGAIN;
        while (at < end)
            if (sendfile(to, from, &at, end - at) <= 0)
                return false;
    }
    return lseek(to, 0, SEEK_CUR) == size || ftruncate(to, size) == 0;
}

bool below_copy(int root, const char *path, int folder, const char *name, mode_t mode) {
    if (S_ISLNK(mode)) {
        g_autofree char *target = read_link(root, path);
        return symlinkat(target, folder, name) == 0;
    }
    if (!S_ISREG(mode))
        return mknodat(folder, name, mode, 0) == 0;
    auto_fd from = open_file(root, path);
    auto_fd to =
        from < 0 ? -1 : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct stat status;
    /* Its time too, so that what was built inside is still up to date. */
    return to >= 0 && fstat(from, &status) == 0 && copy_data(from, to, status.st_size) &&
           fchmod(to, mode & ALLPERMS) == 0 &&
           futimens(to, (struct timespec[]){status.st_atim, status.st_mtim}) == 0;
}

static bool has_same_data(int one, int other, off_t size) {
    static char blocks[2][BLOCK];
    for (off_t at = 0; at < size;) {
        off_t starts[] = {next_data(one, at, size), next_data(other, at, size)};
        if ((at = MIN(starts[0], starts[1])) == size)
            break;
        ssize_t count = at < 0 ? -1 : pread(one, blocks[0], BLOCK, at);
        if (count <= 0 || pread(other, blocks[1], count, at) != count ||
            memcmp(blocks[0], blocks[1], count) != 0)
            return false;
        at += count;
    }
    return true;
}

bool below_equal(int root, const char *path, int other_root, const char *other_path) {
    struct stat status = examine(root, path);
    struct stat others = examine(other_root, other_path);
    if ((status.st_mode & S_IFMT) != (others.st_mode & S_IFMT) || status.st_size != others.st_size)
        return false;
    if (S_ISLNK(status.st_mode)) {
        g_autofree char *target = read_link(root, path);
        g_autofree char *other_target = read_link(other_root, other_path);
        return g_str_equal(target, other_target);
    }
    if (!S_ISREG(status.st_mode))
        return true;
    auto_fd one = open_file(root, path);
    auto_fd other = open_file(other_root, other_path);
    return has_same_data(one, other, status.st_size);
}

bool below_is_blob(int root, const char *path, const char *id) {
    struct stat status = examine(root, path);
    bool is_blob = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    if (!id || !is_blob || (guint64)status.st_size > GIB)
        return !id && !is_blob;
    g_autoptr(GChecksum) sum =
        g_checksum_new(strlen(id) == 40 ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
    g_autofree char *header = g_strdup_printf("blob %lld", (long long)status.st_size);
    g_checksum_update(sum, (const guchar *)header, (gssize)strlen(header) + 1);
    g_autofree char *target = S_ISLNK(status.st_mode) ? read_link(root, path) : NULL;
    auto_fd file = target ? -1 : open_file(root, path);
    static guchar block[BLOCK];
    if (target)
        g_checksum_update(sum, (const guchar *)target, -1);
    for (ssize_t size = 0; file >= 0 && (size = read(file, block, sizeof block)) > 0;)
        g_checksum_update(sum, block, size);
    return g_str_equal(g_checksum_get_string(sum), id);
}
