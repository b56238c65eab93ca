#include <fcntl.h>
#include <sys/stat.h>

#include "client/cp/cp.h"
#include "common/base/file.h"

typedef struct {
    char *path;
    char *temporary; /* a name in the same folder; NULL once it is renamed */
} Waiting;

char *staging_name(void) {
    return g_strdup_printf(".cordon-cp-%08x%08x", g_random_int(), g_random_int());
}

static bool put_in_place(int folder, const char *temporary, const char *path, GError **error) {
    g_autofree char *name = g_path_get_basename(path);
    return renameat(folder, temporary, folder, name) == 0 ||
           fail_errno(error, "cannot replace %s", path);
}

bool staging_add(Staging *staging, int folder, const char *temporary, const char *path,
                 GError **error) {
    g_autofree char *name = g_path_get_basename(path);
    struct stat old;
    if (fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) < 0) {
        if (put_in_place(folder, temporary, path, error))
            return true;
    } else if (S_ISREG(old.st_mode) || S_ISLNK(old.st_mode)) {
        if (!staging->waiting)
            staging->waiting = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(staging->waiting, g_memdup2(&(Waiting){g_strdup(path), g_strdup(temporary)},
                                                    sizeof(Waiting)));
        return true;
    } else {
        error_set(error, ERROR_EXISTS, "cannot replace %s: it is %s", path,
                  S_ISDIR(old.st_mode) ? "a folder" : "a socket, a pipe or a device");
        error_add_hint(error, "Move it away, or copy to another place.");
    }
    unlinkat(folder, temporary, 0);
    return false;
}

static int open_folder(const Staging *staging, const Waiting *file) {
    g_autofree char *parent = g_path_get_dirname(file->path);
    return file_open_without_links(staging->destination, parent, O_PATH | O_DIRECTORY);
}

bool staging_commit(Staging *staging, GError **error) {
    FOR_EACH (Waiting, file, staging->waiting) {
        auto_fd folder = open_folder(staging, file);
        if (folder < 0)
            return fail_errno(error, "cannot replace %s", file->path);
        if (!put_in_place(folder, file->temporary, file->path, error))
            return false;
        g_clear_pointer(&file->temporary, g_free);
    }
    return true;
}

void staging_clear(Staging *staging) {
    FOR_EACH (Waiting, file, staging->waiting) {
        auto_fd folder = file->temporary ? open_folder(staging, file) : -1;
        if (folder >= 0)
            unlinkat(folder, file->temporary, 0);
        g_free(file->temporary);
        g_free(file->path);
    }
    g_clear_pointer(&staging->waiting, g_ptr_array_unref);
    fd_clear(&staging->destination);
}
