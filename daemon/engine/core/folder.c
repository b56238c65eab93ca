#include "daemon/engine/core/folder.h"

#include <fcntl.h>

#include "common/base/error.h"

bool sync_path(const char *path, GError **error) {
    auto_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || fail_errno(error, "cannot write %s", path);
}

bool remove_flat_folder(const char *path, GError **error) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *entry = g_build_filename(path, name, NULL);
        if (remove(entry) < 0)
            return fail_errno(error, "cannot remove %s", entry);
    }
    return rmdir(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}
