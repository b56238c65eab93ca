#include "helpers/tool/request.h"

#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/inside.h"
#include "common/base/path.h"

char *argument_path(const char *written) {
    g_autofree char *here = g_get_current_dir();
    return path_expand(written, g_get_home_dir(), here);
}

bool fail_on_path(const char *doing, const char *path, GError **error) {
    int cause = errno;
    g_autofree char *here = g_get_current_dir();
    error_set_errno(error, "cannot %s %s", doing, path);
    if (cause == EROFS || cause == EBUSY)
        return hint(error, "The sandbox refused this: the path is read-only or protected. The "
                           "workspace's owner can change that.");
    if (cause == ENOENT && !path_is_within(path, here))
        return hint(error,
                    "The sandbox shows little of the host but the project, %s. The "
                    "workspace's owner can mount more.",
                    here);
    return false;
}

bool is_masked(const char *path) {
    struct stat masks;
    struct stat status;
    return stat(path, &status) == 0 &&
           ((stat(COVERS_DIR, &masks) == 0 && status.st_dev == masks.st_dev) ||
            (stat(MASK_FILE, &masks) == 0 && status.st_dev == masks.st_dev &&
             status.st_ino == masks.st_ino));
}
