#include "client/daemon.h"
#include "client/flags.h"
#include "client/prompt.h"
#include "client/verbs.h"
#include "common/error.h"

int verb_rm(int argc, char **argv) {
    gboolean if_exists = false;
    const GOptionEntry flags[] = {
        FLAG_SWITCH("if-exists", 0, &if_exists, "Succeed if there is no such workspace"), {0}};
    const char *name = flags_parse_name(flags, argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    if (remote_open(&workspace, name, &error)) {
        g_autofree char *request =
            g_strdup_printf("removing %s deletes its homes, its own work folder, its snapshots and "
                            "changes that wait for review; "
                            "a mounted project and volumes are kept",
                            workspace.name);
        if (confirm(request, &error))
            remote_remove(&workspace, &error);
    }
    return verb_result(if_exists && g_error_matches(error, CORDON_ERROR, ERROR_NOT_FOUND) ? NULL
                                                                                          : error);
}
