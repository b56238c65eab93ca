/* The list of back ends, and the two that have no boundary of their own to build. */

#include "client/backends/backend.h"
#include "client/connect/daemon.h"
#include "common/base/error.h"
#include "common/wire/exec.h"

/* local: no isolation, for debugging. */

static bool probe_local(const Backend *backend, Abilities *abilities, GError **error) {
    return true;
}

static bool start_local(Instance *instance, GError **error) {
    return g_strcmp0(spec_text(instance->spec, KEY_PROJECT), instance->plan->workdir) == 0 ||
           fail(error, ERROR_NOT_SUPPORTED,
                "sandbox.mount-at: the back end local needs a project, at its own path");
}

static void enter_local(const Instance *instance, const Entrance *entrance, GError **error) {
    GStrv environment = plan_environment_with(instance->plan, VIEW_OWNER, entrance->variables);
    environment = g_environ_setenv(environment, "TMUX_TMPDIR", instance->runtime, true);
    environment = g_environ_setenv(environment, "PATH",
                                   g_getenv("PATH") ? g_getenv("PATH") : "/usr/bin:/bin", true);
    if (chdir(entrance->cwd) == 0)
        exec_command(entrance->argv, environment);
    error_set_errno(error, "cannot enter %s", entrance->cwd);
    g_strfreev(environment);
}

const Backend backend_local = {
    BARE_BACKEND, ABILITY_HOST_SYSTEM | ABILITY_SERVICE | ABILITY_TOOLS | ABILITY_NESTING,
    probe_local, enter_local, start_local};

/* systemd: the client talks to the daemon itself, so this row only says what that can do. */

static bool probe_daemon(const Backend *backend, Abilities *abilities, GError **error) {
    g_autoptr(sd_bus) bus = daemon_connect(error);
    if (access("/sys/fs/cgroup/system.slice/memory.max", F_OK) < 0)
        *abilities &= ~ABILITY_LIMITS;
    return bus && daemon_wake(bus, error);
}

const Backend backend_systemd = {DAEMON_BACKEND, ABILITIES_ALL, probe_daemon};

#define BACKEND_ADDRESS(name) &backend_##name,
const Backend *const backends[] = {BACKENDS(BACKEND_ADDRESS) NULL};

const Backend *backend_find(const char *name) {
    for (const Backend *const *backend = backends; *backend; backend++)
        if (g_str_equal((*backend)->name, name))
            return *backend;
    return NULL;
}
