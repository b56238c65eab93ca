#include "client/daemon.h"
#include "client/flags.h"
#include "client/prompt.h"
#include "client/verbs.h"
#include "common/names.h"

int verb_rm(int argc, char **argv) {
    gboolean yes = false;
    const GOptionEntry flags[] = {FLAG_SWITCH("yes", 'y', &yes, "Do not ask first"), {0}};
    const char *name = flags_parse_name(flags, argc, argv);
    g_autofree char *request = g_strdup_printf("removing %s deletes its homes and its own work "
                                               "folder; a mounted project and volumes are kept",
                                               name);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    if (remote_open(&workspace, name, &error) && confirm(request, yes, &error))
        remote_remove(&workspace, &error);
    return verb_result(error);
}
