/* No isolation, for debugging. */

#include "client/backends/backend.h"
#include "common/base/error.h"
#include "common/wire/exec.h"

static bool probe(const Backend *backend, Abilities *abilities, GError **error) {
    return true;
}

static bool start(Instance *instance, GError **error) {
    return g_strcmp0(spec_text(instance->spec, KEY_PROJECT), instance->plan->workdir) == 0 ||
           fail(error, ERROR_NOT_SUPPORTED,
                "sandbox.mount-at: the back end local needs a project, at its own path");
}

static void enter(const Instance *instance, const Entrance *entrance, GError **error) {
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
    BARE_BACKEND, ABILITY_HOST_SYSTEM | ABILITY_SERVICE | ABILITY_TOOLS | ABILITY_NESTING, probe,
    enter, start};
