#include "daemon/user/git-step.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/plan/plan-network.h"
#include "common/wire/git-exchange.h"
#include "common/wire/key-file.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/core/git-settings.h"
#include "daemon/engine/core/workspace.h"
#include "daemon/user/child.h"
#include "daemon/user/jail.h"
#include "daemon/user/keys.h"

enum { NETWORK_FD = 3 };

typedef struct {
    char *unit;
    char *scratch;
    char *folder; /* in that */
    bool is_in_workspace;
    Child *child;
    DoneFunc on_stopped; /* or NULL */
    void *data;
} GitStep;

static GPtrArray *steps;

/* The user owns the namespace that owns that network, and so has every capability over both. The
 * step stays outside the workspace's PID and mount namespaces, so nothing inside can see it. */
static bool join_network(GError **error) {
    auto_fd network = NETWORK_FD;
    auto_fd owner = ioctl(network, NS_GET_USERNS);
    return setns(network, CLONE_NEWNET) == 0 ||
           (setns(owner, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0) ||
           fail_errno(error, "cannot join the workspace's network");
}

static int run_step(void *data) {
    const GitStep *step = data;
    g_autoptr(GError) error = NULL;
    if (!step->is_in_workspace || join_network(&error))
        jail_exec(&(Jail){LIBEXEC_DIR "/cordon-git", step->folder, step->is_in_workspace,
                          ARGV("TMPDIR", step->folder)},
                  &error);
    g_autoptr(GVariant) request = git_exchange_receive(STDOUT_FILENO);
    shutdown(STDOUT_FILENO, SHUT_RD);
    git_exchange_send(STDOUT_FILENO, git_reply_pack(&(GitReply){.error = error->message}));
    return EXIT_CORDON_FAILED;
}

static void step_free(GitStep *step) {
    g_ptr_array_remove(steps, step);
    scratch_delete(step->scratch, NULL, NULL);
    if (step->on_stopped)
        step->on_stopped(step->data, NULL);
    g_free(step->unit);
    g_free(step->scratch);
    g_free(step->folder);
    g_free(step);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GitStep, step_free)

static void on_step_exit(void *step, int exit_code) {
    step_free(step);
}

static bool start(GitStep *step, const Workspace *workspace, const char *action, int *socket,
                  GError **error) {
    step->is_in_workspace = network_is_private(workspace->plan->network);
    if (step->is_in_workspace && workspace->network < 0)
        return fail(error, ERROR_NOT_SUPPORTED,
                    "the git tools cannot reach this workspace's network on the back end %s",
                    workspace->plan->backend);
    if (!(step->scratch = scratch_new(workspace->record->owner, error)))
        return false;
    step->folder = g_build_filename(step->scratch, "git", NULL);
    GVariantBuilder key_file = KEYS_BUILDER;
    auto_fd settings = git_step_settings(workspace, action, step->folder, keys_add, &key_file);
    auto_fd all_keys = keys_end(&key_file);
    auto_fd_pair ends[2] = {-1, -1};
    if (settings < 0 || all_keys < 0 || g_mkdir_with_parents(step->folder, 0700) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot start the git step");
    const int fds[] = {
        settings, ends[1], STDERR_FILENO,
        [NETWORK_FD] = step->is_in_workspace ? workspace->network : -1, [KEYS_FD] = all_keys};
    step->child =
        child_start((ChildTask){run_step, on_step_exit, step, fds, G_N_ELEMENTS(fds)}, error);
    if (step->child)
        *socket = g_steal_fd(&ends[0]);
    return step->child != NULL;
}

char *git_step_start(const Workspace *workspace, const char *action, int *socket, GError **error) {
    g_autofree char *attempt = id_new();
    g_autoptr(GitStep) step = g_new0(GitStep, 1);
    step->unit = g_strconcat("git-", attempt, NULL);
    if (!steps)
        steps = g_ptr_array_new();
    g_ptr_array_add(steps, step);
    return start(step, workspace, action, socket, error) ? g_strdup(g_steal_pointer(&step)->unit)
                                                         : NULL;
}

bool git_step_stop(const char *unit, DoneFunc done, void *data) {
    FOR_EACH (GitStep, step, steps) {
        if (g_str_equal(step->unit, unit) && !step->on_stopped) {
            step->on_stopped = done;
            step->data = data;
            child_stop(step->child);
            return true;
        }
    }
    return false;
}
