#include "common/base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int file_open_without_links(int folder, const char *path, int flags) {
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

char *file_read_plain(const char *path, size_t most, size_t *size) {
    auto_fd fd = file_open_without_links(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size > most)
        return NULL;
    g_autofree char *bytes = g_malloc0(status.st_size + 1);
    ssize_t count = read(fd, bytes, status.st_size);
    if (size)
        *size = MAX(count, 0);
    return count < 0 ? NULL : g_steal_pointer(&bytes);
}

bool file_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return false;
        if (written < 0)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        done += MAX(written, 0);
    }
    return true;
}

bool file_overwrite(const char *path, const void *bytes, size_t size) {
    auto_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd >= 0 && file_write_all(fd, bytes, size);
}

int file_in_memory(const void *bytes, size_t size) {
    auto_fd fd = memfd_create("cordon", MFD_CLOEXEC);
    return fd >= 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size ? g_steal_fd(&fd) : -1;
}

static char *read_start(int fd) {
    char text[4096];
    ssize_t size = fd < 0 ? -1 : pread(fd, text, sizeof text, 0);
    return size < 0 ? NULL : g_strchomp(g_strndup(text, size));
}

char *kernel_file_read(int folder, const char *name) {
    auto_fd fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    return read_start(fd);
}

bool kernel_file_write(int folder, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    auto_fd fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

guint64 kernel_file_field(int fd, const char *key) {
    g_autofree char *text = read_start(fd);
    g_auto(GStrv) words = g_strsplit_set(text ? text : "", " \n", -1);
    for (char **word = words; word[0] && word[1]; word++)
        if (g_str_equal(word[0], key))
            return g_ascii_strtoull(word[1], NULL, 10);
    return 0;
}
