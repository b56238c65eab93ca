#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>

#include "common/base/quantity.h"
#include "helpers/review/review.h"

enum { BLOCK = 65536 };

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
        /* For a file that has shrunk meanwhile. */
        errno = EAGAIN;
        while (at < end)
            if (sendfile(to, from, &at, end - at) <= 0)
                return false;
    }
    return lseek(to, 0, SEEK_CUR) == size || ftruncate(to, size) == 0;
}

bool content_copy(int root, const char *path, int folder, const char *name, mode_t mode) {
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

bool content_equal(int root, const char *path, int other_root, const char *other_path) {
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

bool content_is_blob(int root, const char *path, const char *id) {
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
