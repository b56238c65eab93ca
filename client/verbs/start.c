/* start, stop and restart */
#include "client/create/stacks.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/variant.h"
#include "common/plan/summary.h"

static bool change_one(const Remote *workspace, const char *method, GError **error) {
    g_autoptr(GVariant) properties =
        remote_call(workspace, method, error) ? remote_properties(workspace, error) : NULL;
    if (properties && g_str_equal(dict_string(properties, "State"), "running")) {
        print_summary(properties);
        print_warnings(properties);
        if (*dict_string(properties, "SetupError"))
            warning_print("the service is held back: %s", dict_string(properties, "SetupError"));
    }
    return properties != NULL;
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
