/* The kernel renames no folder that is a mount point anywhere in the namespace. So a folder is
 * pinned by mounting over a second copy of it, out of the workspace's reach. Binding it onto itself
 * would make moves across it fail, and keep later masks from a process that is already in it. */

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "daemon/keeper/native/view.h"

bool view_pin(int covers, int folder, GError **error) {
    struct stat status;
    struct statx mount;
    uid_t own = setfsuid(0);
    bool known =
        fstat(folder, &status) == 0 && statx(covers, "", AT_EMPTY_PATH, STATX_MNT_ID, &mount) == 0;
    /* The views share this folder. The copy holds the inode, so its number is not used again. */
    g_autofree char *name =
        known ? g_strdup_printf("pin-%llu-%lu-%lu", mount.stx_mnt_id, status.st_dev, status.st_ino)
              : NULL;
    bool made = name && (S_ISDIR(status.st_mode) ? mkdirat(covers, name, 0500)
                                                 : mknodat(covers, name, S_IFREG | 0400, 0)) == 0;
    bool pinned = !made && (errno == EEXIST || fail_errno(error, "cannot make a pin"));
    if (made) {
        auto_fd point = open_without_links(covers, name);
        auto_fd copy = tree_clone(folder, TREE_READ_ONLY, error);
        auto_fd lid = copy < 0 ? -1 : tree_clone(point, TREE_READ_ONLY, error);
        pinned = lid >= 0 && tree_attach(copy, point, error) && tree_attach(lid, copy, error);
    }
    setfsuid(own);
    return pinned;
}
