/* cordon-engine: the daemon's engine for one user, with no root, systemd or bus. A client starts
 * it, and reads its stderr: that ends once the socket can be reached, or has the reason why not. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/life/recovery.h"
#include "daemon/engine/store/secrets.h"
#include "daemon/engine/store/volumes.h"
#include "daemon/user/claim.h"
#include "daemon/user/connections.h"
#include "daemon/user/files.h"
#include "daemon/user/gate-socket.h"
#include "daemon/user/git-step.h"
#include "daemon/user/keys.h"
#include "daemon/user/launcher.h"
#include "daemon/user/log.h"
#include "daemon/user/migrate.h"
#include "daemon/user/names.h"
#include "daemon/user/parts.h"
#include "daemon/user/probe.h"
#include "daemon/user/released.h"
#include "daemon/user/retirement.h"
#include "daemon/user/scope.h"
#include "daemon/user/units.h"
#include "daemon/user/work.h"

static int listener = -1;

/* It can do only what its caller could. */
static void authorize(const Call *call, const char *const *actions, DoneFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    if (g_strv_contains(actions, ACTION_MANAGE_OTHERS))
        error_set(&error, ERROR_NOT_SUPPORTED,
                  "only the back end " DAEMON_BACKEND " can act for another user");
    else if (g_strv_contains(actions, ACTION_MANAGE_IMAGES) ||
             g_strv_contains(actions, ACTION_OWN_IMAGES))
        error_set(&error, ERROR_NOT_SUPPORTED,
                  "only the back end " DAEMON_BACKEND
                  " keeps images; the others use their engine's");
    done(data, error);
}

/* For the same reason there are no mount roots to keep to. */
static void find_account(uid_t payer, const char *user, ResultFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Account) account = account_lookup(user, &error);
    if (account) {
        account_resolve_paths(account, ARGV("/"));
        /* HOME may name another folder than the account does. */
        g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
        g_autofree char *state = g_path_get_dirname(state_dir());
        g_strv_builder_addv(paths, (const char **)account->private_paths);
        g_strv_builder_add(paths, state);
        g_strfreev(account->private_paths);
        account->private_paths = g_strv_builder_end(paths);
    }
    g_autoptr(GVariant) result = account ? g_variant_ref_sink(account_to_variant(account)) : NULL;
    done(data, result, error);
}

/* There is no ceiling for a user. */
static void limit_nobody(uid_t owner, DoneFunc done, void *data) {
    done(data, NULL);
}

static const Host host = {
    .authorize = authorize,
    .find_account = find_account,
    .probe = probe_backend,
    .note_name = names_note,
    .stop_elsewhere = units_stop_elsewhere,
    .remove_elsewhere = units_remove_elsewhere,
    .end_older = released_end,
    .start_keeper = units_start_keeper,
    .start_gate = units_start_gate,
    .revive_gate = units_revive_gate,
    .start_service = units_start_service,
    .stop_unit = units_stop,
    .limit_workspace = scope_change_limits,
    .limit_owner = limit_nobody,
    .start_git_step = git_step_start,
    .start_worker = work_start,
    .delete_files = files_delete,
    .measure_volumes = files_measure_volumes,
    .encrypt = keys_store,
    .log = event_log_fields,
    .read_log = log_read,
};

/* Only now, so that the first answer about a running workspace is already true. */
static void begin_serving(void) {
    g_autoptr(GError) error = NULL;
    names_prune();
    retirement_watch();
    if (!connections_accept(listener, &error)) {
        message_print(error->message);
        sd_event_exit(manager.loop, EXIT_FAILURE);
    }
}

/* Of the client that started it. */
static bool shed_inheritance(GError **error) {
    close_range(STDERR_FILENO + 1, ~0U, 0);
    umask(077);
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    signals_unblock_all();
    signals_block(SIGTERM, SIGCHLD);
    struct rlimit files = {0};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX(files.rlim_cur, MIN(files.rlim_max, 16384)),
                                                  files.rlim_max});
    return (setsid() >= 0 && chdir("/") == 0) || fail_errno(error, "cannot leave the session");
}

/* Closing its output is what tells the client to connect. */
static bool leave_client(GError **error) {
    g_autofree char *path = runtime_path("output", NULL);
    auto_fd nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    auto_fd output = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    return (nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 &&
            dup2(output < 0 ? nothing : output, STDERR_FILENO) >= 0) ||
           fail_errno(error, "cannot open /dev/null");
}

static bool serve(GError **error) {
    connections_note_origin();
    if (!shed_inheritance(error) || !claim_state(&listener, error))
        return false;
    if (listener < 0)
        return true;
    manager.host = &host;
    manager.caller = geteuid();
    manager.workspaces = g_hash_table_new(g_str_hash, g_str_equal);
    manager.policy = policy_new_default();
    manager.policy->is_users_own = true;
    manager.policy->require_limits = false;
    if (!succeeded(sd_event_default(&manager.loop), "make an event loop", error) ||
        !succeeded(sd_event_add_signal(manager.loop, NULL, SIGTERM, NULL, NULL), "watch signals",
                   error) ||
        !leave_client(error))
        return false;
    migrate_released_state();
    secrets_clear_leftovers();
    volumes_clear_leftovers();
    recovery_start(begin_serving);
    return succeeded(sd_event_loop(manager.loop), "serve", error);
}

int main(int argc, char **argv) {
    bool is_part = argc == 3 && id_is_valid(argv[2]) && engine_is_users();
    /* With names of their own, so that whoever ends the engine by its name leaves these. */
    if (is_part && g_str_equal(argv[1], PART_SERVICE)) {
        prctl(PR_SET_NAME, "cordon-launcher");
        return launcher_run(argv[2]);
    }
    if (is_part && g_str_equal(argv[1], PART_GATE_SOCKET)) {
        prctl(PR_SET_NAME, "cordon-socket");
        return gate_socket_serve(argv[2]);
    }
    if (argc > 1) {
        message_print(
            "cordon-engine takes no arguments, and is started by cordon when it is needed");
        return EXIT_USAGE;
    }
    /* So that it is nobody's child, and can have a session of its own. */
    pid_t child = fork();
    g_autoptr(GError) error = NULL;
    if (child > 0 ||
        ((child == 0 || fail_errno(&error, "cannot start the engine")) && serve(&error)))
        return EXIT_SUCCESS;
    fputs(error->message, stderr);
    return EXIT_FAILURE;
}
