/* Makes what the views share, and has each of them built. */

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/confine/privilege.h"
#include "daemon/keeper/native/view-builder.h"

/* Apart from the scratch, which a workspace can fill. Only the scanner is shown the cover files. */
static bool add_covers_to_stage(int stage, GError **error) {
    auto_fd covers = tree_new(
        "tmpfs", (const char *[]){"mode", "0700", "size", "64m", "nr_inodes", "65536", NULL}, 0,
        error);
    if (covers >= 0 &&
        (mkdirat(stage, "covers", 0700) < 0 || mkdirat(covers, "cover-files", 0777) < 0 ||
         mkdirat(covers, "shim", 0777) < 0))
        return fail_errno(error, "cannot make a place for masks");
    return tree_attach_at(covers, stage, "covers", error);
}

/* One tmpfs backs /dev/shm and /run, capped at half of the memory limit: files cannot be
 * killed, so they must never be all that is left. An inode costs about a kilobyte. */
static GStrv scratch_options(guint64 memory) {
    /* With no limit, the kernel's own sizes. A size of 0 would show as a full disk. */
    if (memory == 0)
        return g_new0(char *, 1);
    g_autofree char *text = g_strdup_printf(
        "size %" G_GUINT64_FORMAT " nr_inodes %" G_GUINT64_FORMAT, memory / 2, memory / 16384);
    return g_strsplit(text, " ", -1);
}

bool view_resize_scratch(int shared_memory, guint64 memory, GError **error) {
    g_auto(GStrv) options = scratch_options(memory);
    auto_fd scratch = fspick(shared_memory, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    return tree_configure(scratch, (const char *const *)options, FSCONFIG_CMD_RECONFIGURE) ||
           fail_errno(error, "cannot fit /dev/shm and /run into half of the new limits.memory") ||
           hint(error, "Delete files there, or restart the workspace first.");
}

/* The namespace that each view starts from, with the file systems that the views share. */
static bool make_stage(const Plan *plan, GError **error) {
    g_auto(GStrv) options = scratch_options(plan->limits.memory);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(error, "cannot make a mount namespace");
    auto_fd scratch = tree_new("tmpfs", (const char *const *)options, 0, error);
    return tree_attach_at(scratch, AT_FDCWD, STAGE, error) && add_covers_to_stage(scratch, error) &&
           (mkdirat(scratch, "root", 0755) == 0 || fail_errno(error, "cannot make a new root"));
}

static Builder builder_new(const Plan *plan, Views *views, const Account *init, View view) {
    return (Builder){plan,
                     plan->mounts,
                     views,
                     init,
                     view,
                     .scratch = -1,
                     .root = -1,
                     .by_mount_id = g_hash_table_new(NULL, NULL),
                     .warnings = g_ptr_array_new_with_free_func(g_free),
                     .built = {-1, -1, -1}};
}

static void builder_clear(Builder *builder) {
    fd_clear_all(builder->built, BUILT_FD_COUNT);
    fd_clear(&builder->root);
    fd_clear(&builder->scratch);
    g_hash_table_unref(builder->by_mount_id);
    g_ptr_array_unref(builder->warnings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Builder, builder_clear)

static bool hand_over(const Builder *builder, int view, GError **error) {
    const Views *views = builder->views;
    FOR_EACH (char, warning, builder->warnings)
        if (!g_ptr_array_find_with_equal_func(views->warnings, warning, g_str_equal, NULL))
            g_ptr_array_add(views->warnings, g_strdup(warning));
    return views->on_built(view, builder->built, view == SCANNERS_VIEW ? 1 : BUILT_FD_COUNT,
                           views->data) ||
           fail_errno(error, "cannot hand a view to the keeper");
}

static bool enter(int namespace, GError **error) {
    return setns(namespace, CLONE_NEWNS) == 0 || fail_errno(error, "cannot switch mount namespace");
}

/* It has no /proc, and no source that the others lack. So if it cannot be built, the owner's view
 * has the better error. */
static bool build_scanners(const Plan *plan, Views *views, GError **error) {
    g_autoptr(Plan) scanner = plan_for_scanner(plan);
    g_auto(Builder) builder = builder_new(plan, views, NULL, VIEW_OWNER);
    builder.mounts = scanner->mounts;
    return view_fill(&builder, error) && hand_over(&builder, SCANNERS_VIEW, error);
}

/* All of a view but its pins. */
typedef struct {
    Builder *builder;
    int stage;
    GPtrArray *host; /* the mount table */
    GError *error;
} Filling;

/* A thread has ids of its own, and with its own root it can have a mount namespace too. */
static void *fill(void *data) {
    Filling *filling = data;
    GError **error = &filling->error;
    if ((unshare(CLONE_FS) == 0 || fail_errno(error, "cannot make a mount namespace")) &&
        enter(filling->stage, error) && view_fill(filling->builder, error))
        view_check(filling->builder, filling->host, error);
    return NULL;
}

static bool finish(Filling *filling, GError **error) {
    Builder *builder = filling->builder;
    if (filling->error) {
        g_propagate_error(error, g_steal_pointer(&filling->error));
        return false;
    }
    return enter(builder->built[BUILT_NAMESPACE], error) && view_finish(builder, error) &&
           hand_over(builder, builder->view, error);
}

/* Side by side, unless both would write to an image's layer. The agent's pins come last, since one
 * may lie on a mount point that the owner's view makes. */
static bool build_both(Filling *owners, Filling *agents, GError **error) {
    pthread_t thread;
    bool is_beside =
        !plan_has_image(owners->builder->plan) && pthread_create(&thread, NULL, fill, agents) == 0;
    fill(owners);
    bool has_owners = finish(owners, error);
    if (is_beside)
        pthread_join(thread, NULL);
    else if (has_owners)
        fill(agents);
    return has_owners && finish(agents, error);
}

bool views_build(const Plan *plan, const Account *init, Views *views, GError **error) {
    g_autoptr(GPtrArray) host = mount_table_read(views->proc, error);
    if (!host || !make_stage(plan, error) || !view_stage_sys(views, error))
        return false;
    auto_fd stage = view_open_own_namespace(error);
    if (stage < 0 || !privilege_keep_mounting(plan->owner, error))
        return false;
    g_auto(Builder) owners = builder_new(plan, views, init, VIEW_OWNER);
    g_auto(Builder) agents = builder_new(plan, views, init, VIEW_AGENT);
    /* First, so that the scanner loads while the others are built. */
    g_autoptr(GError) scanners_error = NULL;
    if (plan_needs_scanner(plan))
        build_scanners(plan, views, &scanners_error);
    view_act_as_root(&owners, false);
    if (!enter(stage, error) || !layers_build(plan, views, stage, error) ||
        !home_layers_build(plan, views, stage, error) ||
        !build_both(&(Filling){&owners, stage, host}, &(Filling){&agents, stage, host}, error))
        return false;
    /* For those that have mounted layers. */
    while (wait(NULL) > 0)
        continue;
    if (scanners_error)
        g_propagate_error(error, g_error_copy(scanners_error));
    return !scanners_error;
}
