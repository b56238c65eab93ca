/* The layers over the user's caches, and over the folders that tools install into.
 *
 * One overlay has the user's home below and the private home above. No view shows it whole: each
 * planned folder is bound from it. So a start costs one overlay however many caches there are, and
 * what a workspace writes lands at the same path in its own home. An overlay does not cross a
 * mount, so a folder on another mount gets one of its own. */

#include <fcntl.h>
#include <sys/file.h>
#include <sys/fsuid.h>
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
    guint64 homes_mount_id;
    GHashTable *is_staged; /* by an overlay's name: whether making it worked */
    bool has_joined;       /* another run's overlay, which may remember that a folder was missing */
} Work;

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

static bool stage_overlay(Work *work, const HomeLayer *layer, GError **error) {
    const char *name = strrchr(layer->staged, '/') + 1;
    if (!layer_stage(tree_from_host(layer->lower, TREE_READ_ONLY, -1, error), layer->staged,
                     "-lower", error))
        return false;
    int shared = visit_shelf(work, name, -1);
    work->has_joined |= shared >= 0;
    if (shared >= 0)
        return layer_stage(shared, layer->staged, "", error);
    if (!layer_mount_over_home(work->plan, layer, work->views->maps.review, error))
        return false;
    auto_fd made = open_without_links(AT_FDCWD, layer->staged);
    auto_fd copy = tree_clone(made, 0, error);
    return copy >= 0 && visit_shelf(work, name, copy) < 0;
}

static bool make_upper_folder(const char *stored_home, const char *path) {
    uid_t own = setfsuid(0);
    auto_fd home = open_without_links(AT_FDCWD, stored_home);
    setfsuid(own);
    auto_fd folder = file_open_without_links(home, path, O_PATH | O_DIRECTORY);
    if (folder < 0 && content_make_folder(home, path))
        folder = file_open_without_links(home, path, O_PATH | O_DIRECTORY);
    return folder >= 0;
}

/* One that cannot be had is left out, as when the workspace has a link of its own in that place. */
static void prepare(Work *work, const PlanMount *mount) {
    const Plan *plan = work->plan;
    View view = path_is_within(mount->destination, AGENT_HOME) ? VIEW_AGENT : VIEW_OWNER;
    const char *stored_home = plan_stored_home(plan, view);
    const char *real_home = plan->owner->real_home;
    const char *path = path_below(mount->destination, plan_home(plan, view));
    guint64 mount_id = mount_id_of(mount->source);
    /* Before the overlay looks, since it would not notice a folder that appears behind its back. */
    if (!path || mount_id == 0 || !make_upper_folder(stored_home, path))
        return;
    bool is_in_home = g_strcmp0(path_below(mount->source, real_home), path) == 0 &&
                      mount_id == work->homes_mount_id;
    g_autofree char *upper = g_build_filename(stored_home, is_in_home ? "" : path, NULL);
    const char *lower = is_in_home ? real_home : mount->source;
    g_autofree char *pair = g_strconcat(upper, "\n", lower, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, pair, -1);
    g_autofree char *staged = g_strdup_printf("%s/layer-%.*s", STAGE, NAME_LENGTH, digest);
    g_autoptr(GError) error = NULL;
    if (!g_hash_table_contains(work->is_staged, staged))
        g_hash_table_insert(
            work->is_staged, g_strdup(staged),
            GINT_TO_POINTER(stage_overlay(work, &(HomeLayer){lower, upper, staged}, &error)));
    if (error && view == VIEW_OWNER)
        g_ptr_array_add(work->views->warnings,
                        g_strdup_printf("the caches in %s are left out, and tools there cannot "
                                        "install more: %s",
                                        lower, g_strdelimit(error->message, "\n", ' ')));
    if (g_hash_table_lookup(work->is_staged, staged))
        g_hash_table_insert(work->views->layered, (void *)mount,
                            g_build_filename(staged, is_in_home ? path : "", NULL));
}

bool home_layers_build(const Plan *plan, Views *views, int stage, GError **error) {
    views->layered = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (views->shelf.fds[SHELF_ROOT] < 0) {
        if (plan_has_layer(plan))
            g_ptr_array_add(views->warnings,
                            g_strdup("your caches are left out, and tools cannot install more: "
                                     "another run in this project has them, and a container "
                                     "cannot share them; --fresh gets its own"));
        return true;
    }
    auto_fd lock = openat(views->shelf.fds[SHELF_ROOT], ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "cannot lock the layers over your caches");
    g_autoptr(GHashTable) is_staged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Work work = {plan, views, stage, homes_mount_id_of(plan), is_staged};
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (mount->kind == MOUNT_LAYER)
            prepare(&work, mount);
    if (work.has_joined)
        shelf_refresh(&views->shelf);
    return true;
}
