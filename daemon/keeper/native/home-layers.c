/* The layers over the user's caches, and over the folders that tools install into.
 *
 * One overlay has the user's home below and the private home above. No view shows it whole: each
 * planned folder is bound from it. So a start costs one overlay however many caches there are, and
 * what a workspace writes lands at the same path in its own home. An overlay does not cross a
 * mount, so a folder on another mount gets one of its own. */

#include <fcntl.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/base/content.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "daemon/keeper/native/core.h"
#include "daemon/keeper/native/view-builder.h"

enum { NAME_LENGTH = 16 };

typedef struct {
    const Plan *plan;
    Views *views;
    int stage;
    int stored_homes[VIEW_COUNT];
    guint64 homes_mount_id;
    GPtrArray *overlays; /* of HomeOverlay */
} Work;

static void overlay_free(void *data) {
    g_autofree HomeOverlay *overlay = data;
    g_free(overlay->lower);
    g_free(overlay->upper);
    g_free(overlay->staged);
    g_clear_error(&overlay->error);
}

static guint64 mount_id_of(const char *path) {
    struct statx status;
    auto_fd fd = open_without_links(AT_FDCWD, path);
    return fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0 ? status.stx_mnt_id
                                                                               : 0;
}

/* 0 if no overlay can lie over the whole home. Behind a door none can, where the host has a mount
 * below it, since that would show what the mount covers. */
static guint64 homes_mount_id_of(const Plan *plan) {
    const char *home = plan->owner->real_home;
    auto_fd alone = behind_door() ? tree_from_host(home, TREE_READ_ONLY, -1, NULL) : -1;
    return behind_door() && alone < 0 ? 0 : mount_id_of(home);
}

/* A copy of the shelf's overlay of that name, or -1. With a `tree`, it puts that there instead. */
static int visit_shelf(const Work *work, const char *name, int tree) {
    struct statx status = {0};
    int copy = -1;
    keeper_enter_view(work->views->shelf.fds[SHELF_NAMESPACE]);
    uid_t own = setfsuid(0);
    mkdir(name, 0755);
    auto_fd point = open_without_links(AT_FDCWD, name);
    setfsuid(own);
    if (tree >= 0)
        tree_attach(tree, point, NULL);
    else if (statx(point, "", AT_EMPTY_PATH, 0, &status) == 0 &&
             (status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        copy = tree_clone(point, 0, NULL);
    keeper_enter_view(work->stage);
    return copy;
}

static bool has_shelf(const Work *work) {
    return work->views->shelf.fds[SHELF_ROOT] >= 0;
}

static const char *name_of(const HomeOverlay *overlay) {
    return strrchr(overlay->staged, '/') + 1;
}

/* Another run's may remember that a folder was missing. */
static bool take_from_shelf(const Work *work, HomeOverlay *overlay) {
    int shared = has_shelf(work) ? visit_shelf(work, name_of(overlay), -1) : -1;
    if (shared < 0)
        return false;
    overlay_refresh(shared);
    layer_stage(shared, overlay->staged, "", &overlay->error);
    return true;
}

static int clone_staged(HomeOverlay *overlay) {
    auto_fd staged = open_without_links(AT_FDCWD, overlay->staged);
    return tree_clone(staged, 0, &overlay->error);
}

static void stage_overlays(const Work *work) {
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    FOR_EACH (HomeOverlay, overlay, work->overlays)
        if (layer_stage(tree_from_host(overlay->lower, TREE_READ_ONLY, -1, &overlay->error),
                        overlay->staged, "-lower", &overlay->error) &&
            !take_from_shelf(work, overlay))
            g_ptr_array_add(missing, overlay);
    layers_mount_over_home(work->plan, missing, work->views->maps.review);
    FOR_EACH (HomeOverlay, overlay, missing) {
        auto_fd copy = has_shelf(work) && !overlay->error ? clone_staged(overlay) : -1;
        if (copy >= 0)
            visit_shelf(work, name_of(overlay), copy);
    }
}

static bool make_upper_folder(int home, const char *path) {
    auto_fd folder = file_open_without_links(home, path, O_PATH | O_DIRECTORY);
    if (folder < 0 && content_make_folder(home, path))
        folder = file_open_without_links(home, path, O_PATH | O_DIRECTORY);
    return folder >= 0;
}

static const HomeOverlay *add_overlay(Work *work, const char *lower, const char *upper) {
    FOR_EACH (HomeOverlay, overlay, work->overlays)
        if (g_str_equal(overlay->lower, lower) && g_str_equal(overlay->upper, upper))
            return overlay;
    g_autofree char *pair = g_strconcat(upper, "\n", lower, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, pair, -1);
    HomeOverlay *overlay = g_new(HomeOverlay, 1);
    *overlay = (HomeOverlay){g_strdup(lower), g_strdup(upper),
                             g_strdup_printf("%s/layer-%.*s", STAGE, NAME_LENGTH, digest)};
    g_ptr_array_add(work->overlays, overlay);
    return overlay;
}

/* One that cannot be had is left out, as when the workspace has a link of its own in that place. */
static void add_layer(Work *work, const PlanMount *mount) {
    const Plan *plan = work->plan;
    View view = path_is_within(mount->destination, AGENT_HOME) ? VIEW_AGENT : VIEW_OWNER;
    const char *real_home = plan->owner->real_home;
    const char *path = path_below(mount->destination, plan_home(plan, view));
    guint64 mount_id = mount_id_of(mount->source);
    /* Before the overlay looks, since it would not notice a folder that appears behind its back. */
    if (!path || mount_id == 0 || !make_upper_folder(work->stored_homes[view], path))
        return;
    bool is_in_home = g_strcmp0(path_below(mount->source, real_home), path) == 0 &&
                      mount_id == work->homes_mount_id;
    g_autofree char *upper =
        g_build_filename(plan_stored_home(plan, view), is_in_home ? "" : path, NULL);
    const HomeOverlay *overlay = add_overlay(work, is_in_home ? real_home : mount->source, upper);
    g_hash_table_insert(work->views->layered, (void *)mount,
                        g_build_filename(overlay->staged, is_in_home ? path : "", NULL));
}

static void add_layers(Work *work) {
    uid_t own = setfsuid(0);
    for (View view = 0; view < VIEW_COUNT; view++)
        work->stored_homes[view] = open_without_links(AT_FDCWD, plan_stored_home(work->plan, view));
    setfsuid(own);
    FOR_EACH (PlanMount, mount, work->plan->mounts)
        if (mount->kind == MOUNT_LAYER)
            add_layer(work, mount);
    fd_clear_all(work->stored_homes, VIEW_COUNT);
}

static gboolean is_staged_in(void *mount, void *staged, void *overlay) {
    return path_is_within(staged, ((HomeOverlay *)overlay)->staged);
}

static void leave_out(const Work *work, HomeOverlay *overlay) {
    g_hash_table_foreach_remove(work->views->layered, is_staged_in, overlay);
    if (path_is_within(overlay->upper, plan_stored_home(work->plan, VIEW_OWNER)))
        g_ptr_array_add(
            work->views->warnings,
            g_strdup_printf(
                "the caches in %s are left out, and tools there cannot install more: %s",
                overlay->lower, g_strdelimit(overlay->error->message, "\n", ' ')));
}

bool home_layers_build(const Plan *plan, Views *views, int stage, GError **error) {
    views->layered = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (!plan_has_layer(plan))
        return true;
    g_autoptr(GPtrArray) overlays = g_ptr_array_new_with_free_func(overlay_free);
    Work work = {plan, views, stage, {-1, -1}, homes_mount_id_of(plan), overlays};
    if (shelf_is_needed(plan) && !has_shelf(&work)) {
        g_ptr_array_add(views->warnings,
                        g_strdup("your caches are left out, and tools cannot install more: "
                                 "another run in this project has them, and a container "
                                 "cannot share them; --fresh gets its own"));
        return true;
    }
    auto_fd lock = openat(views->shelf.fds[SHELF_ROOT], ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (has_shelf(&work) && flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "cannot lock the layers over your caches");
    add_layers(&work);
    stage_overlays(&work);
    FOR_EACH (HomeOverlay, overlay, overlays) {
        auto_fd copy = overlay->error ? -1 : clone_staged(overlay);
        if (copy < 0)
            leave_out(&work, overlay);
        else if (!views->on_built(HOME_OVERLAY, &copy, 1, views->data))
            return fail_errno(error, "cannot hand a layer to the keeper");
    }
    return true;
}

void overlay_refresh(int overlay) {
    auto_fd context = fspick(overlay, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    tree_configure(context, NULL, FSCONFIG_CMD_RECONFIGURE);
}
