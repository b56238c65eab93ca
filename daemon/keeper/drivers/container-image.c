/* A container's root as the views' image. Behind a door no overlay can be put over it, and its
 * files are another user's. So the image is a tmpfs into which each of its entries is bound. A
 * folder that needs a new mount point is made anew in the same way, and so is /etc. */

#include <dirent.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/quantity.h"
#include "common/confine/etc.h"
#include "daemon/keeper/drivers/door.h"
#include "daemon/keeper/native/view-builder.h"

typedef struct {
    const Plan *plan;
    int from, to; /* the two roots */
} Graft;

/* /proc stays the container's, since commands are in its PID namespace. */
static bool is_replaced(const Plan *plan, const char *path) {
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (mount->kind != MOUNT_PIN && mount->kind != MOUNT_PROC &&
            g_str_equal(mount->destination, path))
            return true;
    return g_strv_contains((const char *[]){OWN_DIR, HOST_DIR, NULL}, path);
}

static bool lies_below(const char *path, const char *folder) {
    const char *rest = path_below(path, folder);
    return rest && *rest;
}

/* The project's path on the host becomes a link. */
static bool needs_new_entries(const Plan *plan, const char *folder) {
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (lies_below(mount->destination, folder) ||
            (mount->kind == MOUNT_HOST && g_str_equal(mount->destination, plan->workdir) &&
             lies_below(mount->source, folder)))
            return true;
    return g_str_equal(folder, "/etc");
}

/* So that image_adapt() can replace it. One that the user cannot read is left out. */
static bool copy_file(const Graft *graft, const char *name, const struct stat *status) {
    auto_fd from = file_open_without_links(graft->from, name, O_RDONLY);
    auto_fd to = from < 0 ? -1
                          : openat(graft->to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                   status->st_mode & ACCESSPERMS);
    return from < 0 || (to >= 0 && sendfile(to, from, NULL, status->st_size) == status->st_size);
}

static bool copy_link(const Graft *graft, const char *name) {
    char target[PATH_MAX] = "";
    return readlinkat(graft->from, name, target, sizeof target - 1) > 0 &&
           symlinkat(target, graft->to, name) == 0;
}

static bool bind_entry(const Graft *graft, const char *name, bool is_folder) {
    TreeFlags flags = g_str_equal(name, "proc") ? TREE_DEVICES : TREE_READ_ONLY;
    auto_fd source = open_without_links(graft->from, name);
    auto_fd tree = tree_clone(source, flags | TREE_SUBMOUNTS, NULL);
    return (is_folder ? mkdirat(graft->to, name, 0755)
                      : mknodat(graft->to, name, S_IFREG | 0644, 0)) == 0 &&
           tree_attach_at(tree, graft->to, name, NULL);
}

/* Adds a folder that must be made anew to `folders`. */
static bool graft_entry(const Graft *graft, const char *path, GPtrArray *folders) {
    const char *name = path + 1;
    struct stat status;
    if (is_replaced(graft->plan, path) ||
        fstatat(graft->from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    if (S_ISLNK(status.st_mode))
        return copy_link(graft, name);
    if (S_ISDIR(status.st_mode) && needs_new_entries(graft->plan, path)) {
        g_ptr_array_add(folders, g_strdup(path));
        return mkdirat(graft->to, name, 0755) == 0;
    }
    if (S_ISREG(status.st_mode) && path_is_within(path, "/etc") && status.st_size <= (off_t)MIB)
        return copy_file(graft, name, &status);
    return bind_entry(graft, name, S_ISDIR(status.st_mode));
}

static bool graft_all(const Graft *graft, GError **error) {
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(""));
    for (guint i = 0; i < folders->len; i++) {
        const char *folder = folders->pdata[i];
        /* One that the user cannot list stays empty. */
        g_autoptr(DIR) entries = fdopendir(file_open_without_links(
            graft->from, *folder ? folder + 1 : ".", O_RDONLY | O_DIRECTORY));
        for (const struct dirent *entry = NULL; entries && (entry = readdir(entries));) {
            g_autofree char *path = g_strconcat(folder, "/", entry->d_name, NULL);
            if (path_is_normal(path) && !graft_entry(graft, path, folders))
                return fail_errno(error, "cannot show its %s", path);
        }
    }
    return true;
}

/* The image's links then lead nowhere but into it. */
static bool adapt_within(const Plan *plan, int root, int stage, GError **error) {
    g_autoptr(GVariant) files = g_variant_ref_sink(etc_own_files(plan));
    bool is_adapted =
        ((fchdir(root) == 0 && chroot(".") == 0) || fail_errno(error, "cannot enter it")) &&
        image_adapt(plan, files, error);
    keeper_enter_view(stage);
    return is_adapted;
}

static bool check_system_shows(const Plan *plan, GError **error) {
    for (const char *const *folder = ARGV("/usr", "/etc"); *folder; folder++)
        if (is_replaced(plan, *folder))
            return fail(error, ERROR_REFUSED, "cannot mount at %s: it would cover the image's own",
                        *folder) ||
                   hint(error, "Choose a destination below it, or elsewhere.");
    return true;
}

bool container_image_stage(const Plan *plan, int container_root, int stage, GError **error) {
    if (!check_system_shows(plan, error) ||
        !layer_stage(dup(container_root), STAGED_IMAGE, "-lower", error) ||
        !layer_stage(tree_new("tmpfs", (const char *[]){"mode", "0755", NULL}, 0, error),
                     STAGED_IMAGE, "", error))
        return false;
    auto_fd root = open_without_links(AT_FDCWD, STAGED_IMAGE);
    return graft_all(&(Graft){plan, container_root, root}, error) &&
           adapt_within(plan, root, stage, error);
}
