#include "common/confine/tree.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/file.h"

int open_without_links(int folder, const char *path) {
    return file_open_without_links(folder, path, O_PATH);
}

static unsigned attributes_of(TreeFlags flags) {
    return (flags & TREE_SET_ID ? 0 : MOUNT_ATTR_NOSUID) |
           (flags & TREE_DEVICES ? 0 : MOUNT_ATTR_NODEV) |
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

static bool check_source(int fd, TreeFlags flags, GError **error) {
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        if (flags & TREE_SOCKET)
            return S_ISSOCK(status.st_mode) || fail(error, ERROR_REFUSED, "it is not a socket");
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
            return fail(error, ERROR_REFUSED, "it is neither a file nor a folder") ||
                   (S_ISSOCK(status.st_mode) && hint(error, "A socket belongs in sockets."));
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

bool tree_map_ids(int tree, int id_map, GError **error) {
    struct mount_attr mapping = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = id_map};
    return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &mapping, sizeof mapping) == 0 ||
           fail_errno(error, "its file system cannot be ID-mapped, as root's own files need") ||
           hint(error, "Move it to ext4, XFS or Btrfs, or let an ordinary user own it.");
}

int tree_from_host(const char *path, TreeFlags flags, int id_map, GError **error) {
    uid_t own = setfsuid(id_map < 0 ? (uid_t)-1 : 0);
    auto_fd fd = open_without_links(AT_FDCWD, path);
    auto_fd tree = check_source(fd, flags, error) ? tree_clone(fd, flags, error) : -1;
    setfsuid(own);
    if (tree < 0 || id_map < 0)
        return g_steal_fd(&tree);
    /* What is only read can do without: it then shows what any user may read. */
    bool optional = flags & TREE_READ_ONLY;
    return tree_map_ids(tree, id_map, optional ? NULL : error) || optional ? g_steal_fd(&tree) : -1;
}

bool tree_attach(int tree, int point, GError **error) {
    return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) ==
               0 ||
           fail_errno(error, "cannot attach it");
}

bool tree_configure(int context, const char *const *options, unsigned command) {
    bool ready = context >= 0;
    for (; ready && options && options[0]; options += 2)
        ready = fsconfig(context, *options[1] ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, options[0],
                         *options[1] ? options[1] : NULL, 0) == 0;
    return ready && fsconfig(context, command, NULL, NULL, 0) == 0;
}

int tree_new(const char *type, const char *const *options, TreeFlags flags, GError **error) {
    auto_fd draft = fsopen(type, FSOPEN_CLOEXEC);
    int tree = tree_configure(draft, options, FSCONFIG_CMD_CREATE)
                   ? fsmount(draft, FSMOUNT_CLOEXEC, attributes_of(flags))
                   : -1;
    if (tree < 0)
        error_set_errno(error, "cannot make a %s file system", type);
    return tree;
}

bool tree_attach_at(int tree, int folder, const char *path, GError **error) {
    auto_fd point = open_without_links(folder, path);
    return tree >= 0 && tree_attach(tree, point, error);
}
