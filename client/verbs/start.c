/* start, stop and restart */
#include "client/create/agent-keys.h"
#include "client/create/stacks.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/plan/summary.h"

static bool change_one(const Remote *workspace, const char *method, GError **error) {
    g_auto(WorkspaceProperties) properties = {0};
    if (!remote_call(workspace, method, error) ||
        !remote_summary(workspace, NULL, &properties, error))
        return false;
    if (g_str_equal(properties.state, "running")) {
        if (!agent_keys_lend(workspace, &properties, error))
            return false;
        print_summary(properties.whole, "");
        print_warnings(properties.whole);
        if (*properties.setup_error)
            warning_print("the service is held back: %s", properties.setup_error);
    }
    return true;
}

static int change(const char *method, int argc, char **argv) {
    const char *name = flags_parse_name(NULL, argc, argv);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) workspaces = stack_open(name, g_str_equal(method, "Stop"), &error);
    int status = verb_result(error);
    FOR_EACH (Remote, workspace, workspaces) {
        g_autoptr(GError) failure = NULL;
        if (!change_one(workspace, method, &failure))
            status = verb_result(failure);
    }
    return status;
}

int verb_start(int argc, char **argv) {
    return change("Start", argc, argv);
}

int verb_stop(int argc, char **argv) {
    return change("Stop", argc, argv);
}

int verb_restart(int argc, char **argv) {
    return change("Restart", argc, argv);
}
