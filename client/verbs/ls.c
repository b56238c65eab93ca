#include <string.h>

#include "client/daemon.h"
#include "client/flags.h"
#include "client/json.h"
#include "client/table.h"
#include "client/verbs.h"
#include "common/names.h"
#include "common/variant.h"

static int by_name(const void *a, const void *b) {
    return strcmp(dict_string(*(GVariant *const *)a, "Name"),
                  dict_string(*(GVariant *const *)b, "Name"));
}

/* Of each workspace's properties. */
static GPtrArray *fetch(GError **error) {
    g_autoptr(sd_bus) bus = daemon_connect(error);
    g_autoptr(GVariant) reply =
        bus ? daemon_call(bus, BUS_ROOT, INTERFACE_OBJECT_MANAGER, "GetManagedObjects", NULL, error)
            : NULL;
    if (!reply)
        return NULL;
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    g_autoptr(GVariant) objects = g_variant_get_child_value(reply, 0);
    FOR_EACH_CHILD (object, objects) {
        g_autoptr(GVariant) interfaces = g_variant_get_child_value(object, 1);
        GVariant *properties = g_variant_lookup_value(interfaces, INTERFACE_WORKSPACE, NULL);
        if (properties)
            g_ptr_array_add(list, properties);
    }
    g_ptr_array_sort(list, by_name);
    return list;
}

static void print_table(GPtrArray *list) {
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "NAME", "STATE", "SERVICE", "HEALTH", "PROJECT");
    FOR_EACH (GVariant, properties, list) {
        g_autoptr(GVariant) service = g_variant_lookup_value(properties, "Service", NULL);

        bool own = dict_number(properties, "OwnerUid") == geteuid();
        g_autofree char *name = g_strconcat(own ? "" : dict_string(properties, "Owner"),
                                            own ? "" : "/", dict_string(properties, "Name"), NULL);
        table_row(table, name, dict_string(properties, "State"), dict_string(service, "state"),
                  dict_string(properties, "Health"), dict_string(properties, "Project"));
    }
    table_print(table);
}

int verb_ls(int argc, char **argv) {
    gboolean json = false;
    const GOptionEntry flags[] = {FLAG_SWITCH("json", 0, &json, "Print JSON"), {0}};
    g_autoptr(GOptionContext) parser = flags_new("ls", flags);
    flags_parse_counted(parser, &argc, &argv, 0, 0);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) list = fetch(&error);
    if (list && json) {
        g_autoptr(GVariant) array = g_variant_ref_sink(
            g_variant_new_array(G_VARIANT_TYPE_VARDICT, (GVariant **)list->pdata, list->len));
        json_print(array);
    } else if (list) {
        print_table(list);
    }
    return verb_result(error);
}
