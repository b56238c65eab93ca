/* start, stop and restart */
#include "client/daemon.h"
#include "client/flags.h"
#include "client/verbs.h"
#include "common/error.h"
#include "common/names.h"
#include "common/variant.h"

static int change(const char *method, int argc, char **argv) {
    const char *name = flags_parse_name(NULL, argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    if (!remote_open(&workspace, name, &error))
        return verb_result(error);
    g_autoptr(GVariant) properties =
        remote_call(&workspace, method, &error) ? remote_properties(&workspace, &error) : NULL;
    if (properties && g_str_equal(dict_string(properties, "State"), "running")) {
        print_summary(properties);
        print_warnings(properties);
        if (*dict_string(properties, "SetupError"))
            warning_print("the service is held back: %s", dict_string(properties, "SetupError"));
    }
    return verb_result(error);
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
