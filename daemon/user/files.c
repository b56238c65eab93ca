#include "daemon/user/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/names.h"
#include "common/base/variant.h"
#include "common/base/volume-sizes.h"
#include "common/wire/answer.h"
#include "daemon/user/child.h"

/* Deleting */

enum { DEPTH_MAX = 64 };

/* Through no link and no mount, not even a bind mount of the same file system. A workspace may have
 * taken the folder's permissions away, so it gets them back. */
static DIR *open_folder(int parent, const char *name) {
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV | RESOLVE_BENEATH};
    auto_fd fd = (int)syscall(SYS_openat2, parent, name, &how, sizeof how);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, S_IRWXU);
    return opendir(path);
}

static const char *next_name(DIR *folder) {
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

/* Each level takes a descriptor, so a folder that lies too deep is moved up to `top`. Gives whether
 * any was, and so has still to be deleted. */
static bool delete_entries(DIR *folder, int top, unsigned depth) {
    bool has_moved = false;
    int fd = dirfd(folder);
    for (const char *name = NULL; (name = next_name(folder));) {
        if (unlinkat(fd, name, 0) == 0 || unlinkat(fd, name, AT_REMOVEDIR) == 0)
            continue;
        g_autoptr(DIR) below = open_folder(fd, name);
        if (below && depth < DEPTH_MAX) {
            has_moved |= delete_entries(below, top, depth + 1);
            unlinkat(fd, name, AT_REMOVEDIR);
        } else if (below) {
            g_autofree char *new_name = id_new();
            has_moved |= renameat(fd, name, top, new_name) == 0;
        }
    }
    return has_moved;
}

static void empty_folder(int parent, const char *name) {
    g_autoptr(DIR) folder = open_folder(parent, name);
    while (folder && delete_entries(folder, dirfd(folder), 0))
        rewinddir(folder);
}

typedef struct {
    const char *parent, *name; /* valid only until the fork */
    DoneFunc done;
    void *data;
} Deletion;

static int run_deletion(void *data) {
    const Deletion *deletion = data;
    g_autoptr(DIR) parent = opendir(deletion->parent);
    if (!parent)
        return EXIT_FAILURE;
    if (deletion->name)
        empty_folder(dirfd(parent), deletion->name);
    for (const char *name = NULL; !deletion->name && (name = next_name(parent));)
        empty_folder(dirfd(parent), name);
    return EXIT_SUCCESS;
}

/* Every caller looks at what is left. */
static void on_deleted(void *data, int exit_code) {
    g_autofree Deletion *deletion = data;
    deletion->done(deletion->data, NULL);
}

void files_delete(const char *parent, const char *name, uid_t owner, DoneFunc done, void *data) {
    static const int fds[] = {-1, -1, STDERR_FILENO};
    Deletion *deletion = g_memdup2(&(Deletion){parent, name, done, data}, sizeof(Deletion));
    g_autoptr(GError) error = NULL;
    if (child_start((ChildTask){run_deletion, on_deleted, deletion, fds, G_N_ELEMENTS(fds)},
                    &error))
        return;
    g_free(deletion);
    done(data, error);
}

/* Measuring */

typedef struct {
    uid_t owner;
    int answer;
    ResultFunc done;
    void *data;
} Measuring;

static int run_measuring(void *measuring) {
    alarm(HELPER_SECONDS_MAX);
    own_files_unlock(NULL);
    g_autoptr(GDir) volumes = volumes_enter(((const Measuring *)measuring)->owner);
    g_autoptr(GVariant) sizes =
        g_variant_ref_sink(volumes_measure(volumes, HELPER_SECONDS_MAX / 2));
    return file_write_all(STDOUT_FILENO, g_variant_get_data(sizes), g_variant_get_size(sizes))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static void on_measured(void *data, int exit_code) {
    g_autofree Measuring *measuring = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) sizes =
        exit_code == 0 ? variant_from_file(measuring->answer, G_VARIANT_TYPE("a{st}")) : NULL;
    if (!sizes)
        error_set(&error, ERROR_FAILED, "the measuring of volumes failed");
    fd_clear(&measuring->answer);
    measuring->done(measuring->data, sizes, error);
}

void files_measure_volumes(uid_t payer, uid_t owner, ResultFunc done, void *data) {
    Measuring *measuring =
        g_memdup2(&(Measuring){owner, file_in_memory("", 0), done, data}, sizeof(Measuring));
    const int fds[] = {-1, measuring->answer, STDERR_FILENO};
    if (!child_start((ChildTask){run_measuring, on_measured, measuring, fds, G_N_ELEMENTS(fds)},
                     NULL))
        on_measured(measuring, EXIT_FAILURE);
}
