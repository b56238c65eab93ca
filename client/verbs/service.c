#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"
#include "client/verbs/status.h"

static void print_status(const Remote *workspace, bool json, GError **error) {
    g_auto(WorkspaceProperties) properties = {0};
    if (!remote_properties(workspace, &properties, error))
        return;
    if (json) {
        g_autoptr(GVariantDict) fields = g_variant_dict_new(properties.service);
        g_variant_dict_insert(fields, "health", "s", properties.health);
        g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_dict_end(fields));
        json_print(all);
    } else {
        g_autoptr(GPtrArray) table = table_new();
        status_add_service(table, &properties);
        table_print(table);
    }
}

int verb_service(int argc, char **argv) {
    static const char *const actions[] = {"start", "stop", "restart", "status", NULL};
    gboolean json = false;
    g_autoptr(GOptionContext) parser = flags_new(
        "service",
        (const GOptionEntry[]){FLAG_SWITCH("json", 0, &json, "For status: print JSON"), {0}});
    flags_parse_counted(parser, &argc, &argv, 1, 2);
    const char *action = argv[argc - 1];
    if (!g_strv_contains(actions, action) || (json && !g_str_equal(action, "status")))
        flags_fail("service", "end with start, stop, restart or status; only status takes --json");
    g_autofree char *method = g_strdup_printf("%c%sService", g_ascii_toupper(*action), action + 1);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    if (!remote_open(&workspace, argc > 2 ? argv[1] : NULL, &error))
        return verb_result(error);
    if (g_str_equal(action, "status"))
        print_status(&workspace, json, &error);
    else
        remote_call(&workspace, method, &error);
    return verb_result(error);
}
