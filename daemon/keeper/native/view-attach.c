/* Puts one mount in its place in a view, following no link on the way. */

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/inside.h"
#include "daemon/keeper/native/view-builder.h"

void view_act_as_root(const Builder *builder, bool root) {
    const Account *owner = builder->plan->owner;
    /* To ask costs far less than to set, even to the same. */
    if ((gid_t)setfsgid(-1) != (root ? 0 : owner->gid))
        setfsgid(root ? 0 : owner->gid);
    if ((uid_t)setfsuid(-1) != (root ? 0 : owner->uid))
        setfsuid(root ? 0 : owner->uid);
}

void view_act_as_maker(const Builder *builder, int folder) {
    struct stat status;
    bool is_known = fstat(folder, &status) == 0;
    view_act_as_root(builder, is_known && status.st_dev == builder->root_device);
    if (is_known && status.st_dev == builder->image_device) {
        setfsgid(IMAGE_FIRST_ID);
        setfsuid(IMAGE_FIRST_ID);
    }
}

bool view_is_project_link(int folder, const char *name) {
    char target[sizeof PROJECT_LINK + 1] = "";
    int failure = errno;
    bool is_link = readlinkat(folder, name, target, sizeof target - 1) > 0;
    errno = failure;
    return is_link && g_str_equal(target, PROJECT_LINK);
}

static int open_or_create(const Builder *builder, int folder, const char *name, bool is_folder) {
    /* The two views are filled at once, and share some folders. */
    static GMutex turn;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&turn);
    view_act_as_root(builder, false);
    int fd = open_without_links(folder, name);
    /* From a start with other settings. */
    bool is_old_link = fd < 0 && view_is_project_link(folder, name);
    if (fd >= 0 || (errno != ENOENT && !is_old_link))
        return fd;
    view_act_as_maker(builder, folder);
    if (is_old_link)
        unlinkat(folder, name, 0);
    int made = is_folder ? mkdirat(folder, name, 0755) : mknodat(folder, name, S_IFREG | 0644, 0);
    view_act_as_root(builder, false);
    return made < 0 && errno != EEXIST ? -1 : open_without_links(folder, name);
}

static bool explain_mount_point(const char *part, GError **error) {
    if (errno == ELOOP)
        return fail(error, ERROR_REFUSED, "'%s' on the way is a symbolic link", part) ||
               hint(error, "Choose a destination with no link in its path.");
    if (errno == EROFS)
        return fail(error, ERROR_REFUSED, "'%s' is missing from a read-only folder", part) ||
               hint(error, "Create it on the host, or choose another destination.");
    return fail_errno(error, "cannot make the mount point '%s'", part);
}

/* A destination is normal, so it has no "..", and with no link it cannot leave the new root. */
int view_open_mount_point(const Builder *builder, const char *destination, bool is_folder,
                          GError **error) {
    view_act_as_root(builder, false);
    int present = open_without_links(builder->root, destination + 1);
    if (present >= 0)
        return present;
    g_auto(GStrv) parts = g_strsplit(destination + 1, "/", -1);
    auto_fd at = -1;
    for (char **part = parts; *part; part++) {
        int next =
            open_or_create(builder, at < 0 ? builder->root : at, *part, is_folder || part[1]);
        if (next < 0) {
            explain_mount_point(*part, error);
            return -1;
        }
        fd_clear(&at);
        at = next;
    }
    return g_steal_fd(&at);
}

bool view_note_origin(Builder *builder, int tree, bool *is_folder, GError **error) {
    struct statx source;
    if (statx(tree, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MNT_ID, &source) < 0)
        return fail_errno(error, "cannot examine it");
    if (is_folder)
        *is_folder = S_ISDIR(source.stx_mode);
    g_hash_table_insert(builder->by_mount_id, GUINT_TO_POINTER(source.stx_mnt_id),
                        (void *)builder->current);
    return true;
}

static bool attach(Builder *builder, int tree, const char *destination, GError **error) {
    struct stat target;
    bool is_folder = false;
    if (!view_note_origin(builder, tree, &is_folder, error))
        return false;
    auto_fd point = view_open_mount_point(builder, destination, is_folder, error);
    if (point < 0)
        return false;
    if (fstat(point, &target) == 0 && S_ISDIR(target.st_mode) != is_folder)
        return fail(error, ERROR_REFUSED, "a %s is already there", is_folder ? "file" : "folder") ||
               hint(error, "Choose another destination, or remove what is there.");
    return tree_attach(tree, point, error);
}

bool view_attach(Builder *builder, int tree, const char *destination, GError **error) {
    auto_fd owned = tree;
    bool attached = owned >= 0 && attach(builder, owned, destination, error);
    view_act_as_root(builder, true);
    return attached;
}

bool view_keep_from_sudo(const IdMaps *maps, const PlanMount *mount, int tree, GError **error) {
    return maps->without_image < 0 || mount->read_only ||
           tree_map_ids(tree, maps->without_image, NULL) ||
           fail_errno(error,
                      "its file system cannot be ID-mapped, as sudo needs for a writable mount") ||
           hint(error, "Move it to ext4, XFS or Btrfs, or set sandbox.sudo: false.");
}

/* Behind a door, a folder cannot be parted from the host's mounts below it. */
static int clone_to_pin(int folder, GError **error) {
    int copy = tree_clone(folder, TREE_READ_ONLY, NULL);
    return copy >= 0 ? copy : tree_clone(folder, TREE_READ_ONLY | TREE_SUBMOUNTS, error);
}

/* The kernel renames no folder that is a mount point anywhere in the namespace. So a folder is
 * pinned by mounting over a second copy of it, out of the workspace's reach. Binding it onto itself
 * would make moves across it fail, and keep later masks from a process that is already in it. */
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
        auto_fd copy = clone_to_pin(folder, error);
        auto_fd lid = copy < 0 ? -1 : tree_clone(point, TREE_READ_ONLY, error);
        pinned = lid >= 0 && tree_attach(copy, point, error) && tree_attach(lid, copy, error);
    }
    setfsuid(own);
    return pinned;
}

int view_open_mask(int covers, bool is_folder) {
    const char *name = is_folder ? EMPTY_COVER : "empty-file";
    uid_t own = setfsuid(0);
    is_folder ? mkdirat(covers, name, 0555) : mknodat(covers, name, S_IFREG | 0444, 0);
    int mask = open_without_links(covers, name);
    setfsuid(own);
    return mask;
}

bool view_bind(Builder *builder, const char *path, const char *destination, TreeFlags flags,
               GError **error) {
    auto_fd source = open(path, O_PATH | O_CLOEXEC);
    return view_attach(builder, tree_clone(source, flags, error), destination, error);
}

bool layer_stage(int tree, const char *staged, const char *suffix, GError **error) {
    auto_fd owned = tree;
    g_autofree char *path = g_strconcat(staged, suffix, NULL);
    auto_fd point = mkdir(path, 0755) < 0 ? -1 : open_without_links(AT_FDCWD, path);
    return owned >= 0 && tree_attach(owned, point, error);
}
