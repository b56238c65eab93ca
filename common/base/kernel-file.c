#include "common/base/kernel-file.h"

#include <fcntl.h>
#include <string.h>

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
