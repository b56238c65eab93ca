#include "daemon/keeper/drivers/far-copy.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "daemon/keeper/drivers/far-client.h"
#include "daemon/keeper/drivers/guest.h"

/* The keeper only carries the bytes, between cordon-review and the guest. Where one of the two
 * fails, the other sees its stream end, and that is the lesser error. */
static bool converse(const char *const *argv, Spawner *guest, const char *folder, GError **error) {
    auto_fd_pair down[2] = {-1, -1};
    auto_fd_pair up[2] = {-1, -1};
    auto_fd errors = file_in_memory("", 0);
    GPid pid = 0;
    if (errors < 0 || pipe2(down, O_CLOEXEC) < 0 || pipe2(up, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    if (!g_spawn_async_with_fds(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                &pid, up[0], down[1], errors, error))
        return false;
    fd_clear(&up[0]);
    fd_clear(&down[1]);
    g_autoptr(GError) theirs = NULL;
    guest_run(
        guest,
        (GuestRun){ARGV(THIS_GUEST, "files", folder), down[0], up[1], .name = "the workspace"},
        &theirs);
    fd_clear(&down[0]);
    fd_clear(&up[1]);
    /* The link may still hold those pipes: it has broken, or the guest has lied about its end. */
    enum { AFTER_FAILURE_MILLISECONDS = 2000, AFTER_SUCCESS_MILLISECONDS = 60000 };
    int status =
        child_finish(pid, theirs ? AFTER_FAILURE_MILLISECONDS : AFTER_SUCCESS_MILLISECONDS);
    if (theirs && status != EXIT_FAILURE)
        g_propagate_error(error, g_steal_pointer(&theirs));
    else if (status != 0)
        process_explain_failure("the copy", errors, error);
    return !*error;
}

/* The agent's home shows the same copy as the owner's. */
static bool is_mirror(const Plan *plan, const PlanMount *mount) {
    FOR_EACH (PlanMount, other, plan->mounts)
        if (g_str_equal(other->source, mount->source) && other->read_only == mount->read_only &&
            !path_is_within(other->destination, AGENT_HOME))
            return path_is_within(mount->destination, AGENT_HOME);
    return false;
}

static bool exchange(const Plan *plan, Spawner *guest, const PlanMount *mount, const char *folder,
                     bool sends, GError **error) {
    if (!g_file_test(mount->source, G_FILE_TEST_IS_DIR))
        return fail(error, ERROR_NOT_SUPPORTED,
                    "%s: another machine takes copies of folders, and %s is none", mount->setting,
                    mount->source) ||
               hint(error, "Use copy for it.");
    return converse(ARGV(own_path(REVIEW_PROGRAM), sends ? "send" : "fetch", plan->id,
                         mount->destination),
                    guest, folder, error) ||
           context(error, "cannot %s %s", sends ? "copy" : "fetch the changes to", mount->source);
}

bool mount_is_read_only_copy(const PlanMount *mount) {
    return mount->kind == MOUNT_HOST && mount->read_only;
}

bool far_copy_send_read_only(const Plan *plan, Spawner *guest, CopyPlace *place_of,
                             GError **error) {
    FOR_EACH (PlanMount, mount, plan->mounts) {
        g_autofree char *place = mount_is_read_only_copy(mount) ? place_of(plan, mount) : NULL;
        if (place && !exchange(plan, guest, mount, place, true, error))
            return false;
    }
    return true;
}

bool far_copy_send(Site *site, GError **error) {
    const Plan *plan = site->keeper->plan;
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (mount->kind == MOUNT_HOST && !mount->read_only && !is_mirror(plan, mount) &&
            !exchange(plan, site->spawner, mount, mount->destination, true, error))
            return false;
    return true;
}

bool far_copy_exchange(Site *site, bool sends, GError **error) {
    const Plan *plan = site->keeper->plan;
    if (site->driver->refresh && !site->driver->refresh(site, error))
        return false;
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (plan_reviews(plan, mount) && !is_mirror(plan, mount))
            return exchange(plan, site->spawner, mount, mount->destination, sends, error);
    return true;
}
