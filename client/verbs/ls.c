#include <string.h>

#include "client/connect/daemon.h"
#include "client/connect/places.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"

static void print_table(GPtrArray *list) {
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "NAME", "STATE", "SERVICE", "HEALTH", "BACK END", "PROJECT");
    FOR_EACH (GVariant, each, list) {
        g_auto(WorkspaceProperties) properties = workspace_properties_read(each);
        g_auto(ServiceProperty) service = service_property_read(properties.service);
        g_autofree char *name = daemon_name_of(&properties);
        table_row(table, name, properties.state, service.state, properties.health,
                  properties.backend, properties.project);
    }
    table_print(table);
}

int verb_ls(int argc, char **argv) {
    gboolean json = false;
    gboolean all = false;
    const GOptionEntry flags[] = {
        FLAG_SWITCH("json", 0, &json, "Print JSON"),
        FLAG_SWITCH("all", 'a', &all, "List every user's; for administrators"),
        {0}};
    g_autoptr(GOptionContext) parser = flags_new("ls", flags);
    flags_parse_counted(parser, &argc, &argv, 0, 0);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) list = workspaces_list(all, &error);
    if (list)
        (json ? json_print_list : print_table)(list);
    return verb_result(error);
}
