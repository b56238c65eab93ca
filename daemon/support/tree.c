#include "daemon/support/tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/error.h"

int open_without_links(int folder, const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

static unsigned attributes_of(TreeFlags flags) {
    return MOUNT_ATTR_NOSUID | (flags & TREE_DEVICES ? 0 : MOUNT_ATTR_NODEV) |
           (flags & TREE_READ_ONLY ? MOUNT_ATTR_RDONLY : 0);
}

int tree_clone(int fd, TreeFlags flags, GError **error) {
    unsigned at = AT_EMPTY_PATH | (flags & TREE_SUBMOUNTS ? AT_RECURSIVE : 0);
    struct mount_attr attributes = {.attr_set = attributes_of(flags), .propagation = MS_PRIVATE};
    auto_fd tree = fd < 0 ? -1 : open_tree(fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | at);
    if (tree >= 0 && mount_setattr(tree, "", at, &attributes, sizeof attributes) == 0)
        return g_steal_fd(&tree);
    error_set_errno(error, "cannot bind it");
    return -1;
}

static bool check_source(int fd, GError **error) {
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
            return fail(error, ERROR_REFUSED, "it is neither a file nor a folder");
        if (faccessat(fd, "", S_ISDIR(status.st_mode) ? X_OK : R_OK, AT_EMPTY_PATH | AT_EACCESS) ==
            0)
            return true;
    }
    switch (errno) {
    case ENOENT:
    case ENOTDIR:
        return fail(error, ERROR_NOT_FOUND, "it does not exist") ||
               hint(error, "Create it, or take it out of the workspace's settings.");
    case ELOOP:
        return fail(error, ERROR_REFUSED, "its path holds a symbolic link") ||
               hint(error, "Cordon follows no link here. Put back what was there, or give the real "
                           "path and apply the settings again with --force.");
    case EACCES:
        return fail(error, ERROR_REFUSED, "permission denied") ||
               hint(error, "A workspace can reach only what its owner can.");
    default:
        return fail_errno(error, "cannot open it");
    }
}

int tree_from_host(const char *path, TreeFlags flags, GError **error) {
    auto_fd fd = open_without_links(AT_FDCWD, path);
    return check_source(fd, error) ? tree_clone(fd, flags, error) : -1;
}

int tree_new(const char *type, const char *const *options, TreeFlags flags, GError **error) {
    auto_fd draft = fsopen(type, FSOPEN_CLOEXEC);
    bool ready = draft >= 0;
    for (; ready && options && options[0]; options += 2)
        ready = fsconfig(draft, FSCONFIG_SET_STRING, options[0], options[1], 0) == 0;
    ready = ready && fsconfig(draft, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0;
    int tree = ready ? fsmount(draft, FSMOUNT_CLOEXEC, attributes_of(flags)) : -1;
    if (tree < 0)
        error_set_errno(error, "cannot make a %s file system", type);
    return tree;
}
