/* Files such as a virtualenv's name the project by its path on the host. Where it is mounted
 * elsewhere, that path becomes a link to it. A second mount would need every cover twice, and files
 * could not be renamed from one to the other. */

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "daemon/keeper/native/view-builder.h"

static bool is_in_view(const Builder *builder, const char *project) {
    const PlanMount *showing = plan_mount_showing(builder->plan, builder->view, project);
    g_autofree char *shown = showing && showing->kind == MOUNT_HOST
                                 ? path_rebase(project, showing->destination, showing->source)
                                 : NULL;
    return g_strcmp0(shown, project) == 0;
}

/* Runs share such a home, and the next may have its mount point where the link would be. */
static bool has_kept_home(const Plan *plan) {
    const PlanMount *home = plan_mount_showing(plan, VIEW_OWNER, plan->owner->home);
    return home && path_is_within(home->source, VOLUMES_DIR);
}

/* The link goes only into what is the workspace's alone, and diverts nothing that was asked for. */
static bool check_place(const Builder *builder, const char *project, GError **error) {
    const PlanMount *around = plan_mount_showing(builder->plan, builder->view, project);
    if (around && (*around->setting || (around->read_only && around->kind != MOUNT_IMAGE)))
        return fail(error, ERROR_REFUSED, "that lies in the mount at %s", around->destination);
    FOR_EACH (PlanMount, mount, builder->mounts)
        if (path_is_within(mount->destination, project))
            return fail(error, ERROR_REFUSED, "%s is a mount point", mount->destination);
    FOR_EACH (PlanCopy, copy, builder->plan->copies)
        if (path_is_within(copy->destination, project))
            return fail(error, ERROR_REFUSED, "a copy goes to %s", copy->destination);
    return true;
}

static bool make_link(const Builder *builder, const char *project, GError **error) {
    g_autofree char *above = g_path_get_dirname(project);
    const char *name = strrchr(project, '/') + 1;
    bool is_at_top = g_str_equal(above, "/");
    auto_fd opened = is_at_top ? -1 : view_open_mount_point(builder, above, true, error);
    if (!is_at_top && opened < 0)
        return false;
    int folder = is_at_top ? builder->root : opened;
    view_act_as_maker(builder, folder);
    if (view_is_project_link(folder, name))
        return true;
    /* An empty folder is what an earlier mount has left. */
    unlinkat(folder, name, AT_REMOVEDIR);
    /* The other view may have made it meanwhile. */
    return symlinkat(PROJECT_LINK, folder, name) == 0 || view_is_project_link(folder, name) ||
           (errno == EEXIST ? fail(error, ERROR_REFUSED, "the workspace has its own files there")
                            : fail_errno(error, "cannot make a link"));
}

/* On Fedora Silverblue /home is a link to /var/home, and scripts use either name. */
static bool link_usual_home(const Builder *builder, GError **error) {
    const char *home = builder->plan->owner->home;
    g_autofree char *target = g_file_read_link("/home", NULL);
    g_autofree char *homes = target ? path_expand(target, "/", "/") : NULL;
    const char *name = homes ? path_below(home, homes) : NULL;
    if (!name || !*name || strchr(name, '/') || builder->view != VIEW_OWNER ||
        plan_has_image(builder->plan))
        return true;
    auto_fd folder = view_open_mount_point(builder, "/home", true, error);
    view_act_as_root(builder, true);
    return folder >= 0 && (symlinkat(home, folder, name) == 0 || errno == EEXIST ||
                           fail_errno(error, "cannot link /home/%s", name));
}

bool view_link_host_path(Builder *builder, GError **error) {
    const Plan *plan = builder->plan;
    if (!link_usual_home(builder, error))
        return false;
    const PlanMount *project = plan_mount_showing(plan, builder->view, plan->workdir);
    if (!project || project->kind != MOUNT_HOST ||
        !g_str_equal(project->destination, plan->workdir) || is_in_view(builder, project->source) ||
        has_kept_home(plan))
        return true;
    if (symlinkat(plan->workdir, builder->root, &(PROJECT_LINK)[1]) < 0)
        return fail_errno(error, "cannot link " PROJECT_LINK);
    g_autoptr(GError) cause = NULL;
    if (check_place(builder, project->source, &cause))
        make_link(builder, project->source, &cause);
    view_act_as_root(builder, true);
    if (cause && builder->view == VIEW_OWNER)
        g_ptr_array_add(builder->warnings,
                        g_strdup_printf("the project is not also at %s (%.*s); if a .venv or the "
                                        "like needs that, set sandbox.mount-at to it",
                                        project->source, (int)strcspn(cause->message, "\n"),
                                        cause->message));
    return true;
}
