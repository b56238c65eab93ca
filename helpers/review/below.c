/* Files below the project or the layer, reached through no link. */

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/base/text.h"
#include "helpers/review/review.h"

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
    /* What is in a folder is judged by itself. */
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

bool move_to_scratch(int folder, const char *name) {
    static unsigned count;
    g_autofree char *away = g_strdup_printf(SCRATCH "/removed-%u", count++);
    return renameat(folder, name, AT_FDCWD, away) == 0 || errno == ENOENT;
}
