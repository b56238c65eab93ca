/* volume ls, create and rm */

#include "client/connect/daemon.h"
#include "client/connect/engine.h"
#include "client/connect/places.h"
#include "client/create/backend-choice.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"
#include "common/base/account.h"
#include "common/base/error.h"
#include "common/base/inside.h"
#include "common/base/names.h"
#include "common/base/quantity.h"
#include "common/wire/bus-names.h"
#include "common/wire/options.h"
#include "common/wire/rows.h"

static int by_name(const void *a, const void *b) {
    g_auto(VolumeRow) one = volume_row_read(*(GVariant *const *)a);
    g_auto(VolumeRow) other = volume_row_read(*(GVariant *const *)b);
    return strcmp(one.name, other.name);
}

static void print_table(GPtrArray *list) {
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "VOLUME", "SIZE", "USED BY");
    FOR_EACH (GVariant, each, list) {
        g_auto(VolumeRow) volume = volume_row_read(each);
        g_autofree char *size =
            volume.size ? format_bytes(g_variant_get_uint64(volume.size)) : g_strdup("-");
        g_autofree char *joined = g_strjoinv(", ", (char **)volume.workspaces);
        table_row(table, volume.name, size, joined);
    }
    table_print(table);
}

static bool change(sd_bus *bus, GVariant *options, bool remove, const char *name, GError **error) {
    g_autoptr(GVariant) reply =
        daemon_call(bus, BUS_ROOT, INTERFACE_MANAGER, remove ? "RemoveVolume" : "CreateVolume",
                    g_variant_new("(s@a{sv})", name, options), error);
    const char *job = NULL;
    if (!reply || !remove)
        return reply != NULL;
    g_variant_get(reply, "(&o)", &job);
    g_autoptr(GVariant) result = daemon_call(bus, job, INTERFACE_JOB, "Wait", NULL, error);
    return result != NULL;
}

static bool check_change(bool remove, const char *name, GError **error) {
    g_autofree char *request =
        g_strdup_printf("removing the volume %s deletes all that is in it", name);
    return name_check("volume", name, error) && (!remove || confirm(request, error));
}

typedef struct {
    const char *name; /* NULL for ls, whose rows these two give */
    bool is_remove;
} Request;

static GPtrArray *act_here(Request request, const char *backend, const char *user, GError **error) {
    g_autoptr(sd_bus) bus = backend_connect(backend, error);
    g_autoptr(Account) owner = !bus ? NULL
                               : user || (geteuid() == 0 && !bus_is_engines(bus))
                                   ? account_lookup(user ? user : ROOT_PROJECT_USER, error)
                                   : account_of(geteuid(), error);
    /* To --if-exists, only a missing volume is no failure. */
    if (!owner && (*error)->code == ERROR_NOT_FOUND)
        (*error)->code = ERROR_INVALID_ARGUMENT;
    g_autoptr(GVariant) options =
        owner ? g_variant_ref_sink(volume_options_pack(&(VolumeOptions){.owner = owner->uid}))
              : NULL;
    if (options && !request.name)
        return daemon_call_for_rows(bus, BUS_ROOT, "ListVolumes", ONLY_OPTIONS(options), by_name,
                                    error);
    if (options && check_change(request.is_remove, request.name, error))
        change(bus, options, request.is_remove, request.name, error);
    return NULL;
}

static GPtrArray *act_far(Request request, const Spec *place, GError **error) {
    const char *verb = !request.name ? "list" : request.is_remove ? "remove" : "create";
    g_autoptr(sd_bus) bus = !request.name || check_change(request.is_remove, request.name, error)
                                ? engine_connect(error)
                                : NULL;
    g_autoptr(GVariant) rows =
        bus ? far_volumes_call(bus, place, verb, request.name ? request.name : "", error) : NULL;
    if (!rows || request.name)
        return NULL;
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    FOR_EACH_CHILD (row, rows)
        g_ptr_array_add(list, g_variant_ref(row));
    g_ptr_array_sort(list, by_name);
    return list;
}

int verb_volume(int argc, char **argv) {
    gboolean json = false;
    gboolean if_exists = false;
    g_autofree char *user = NULL;
    FarFlags far = {0};
    const GOptionEntry flags[] = {
        FLAG_TEXT("backend", &far.backend, "NAME", "For that back end"),
        FLAGS_OF_CLUSTER(&far),
        FLAG_SWITCH("json", 0, &json, "For ls: print JSON"),
        FLAG_SWITCH("if-exists", 0, &if_exists, "For rm: succeed if there is no such volume"),
        FLAG_TEXT("user", &user, "USER", "For root: whose volumes"),
        {0},
    };
    g_autoptr(GOptionContext) parser = flags_new("volume", flags);
    flags_parse_counted(parser, &argc, &argv, 1, 2);
    bool is_list = argc == 2 && g_str_equal(argv[1], "ls");
    bool is_remove = argc == 3 && g_str_equal(argv[1], "rm");
    if (!(is_list || is_remove || (argc == 3 && g_str_equal(argv[1], "create"))) ||
        (json && !is_list) || (if_exists && !is_remove))
        flags_fail("volume", "write ls [--json], create VOLUME or rm VOLUME [--if-exists]");
    g_autoptr(GError) error = NULL;
    Request request = {is_list ? NULL : argv[2], is_remove};
    g_autoptr(Spec) place = user ? NULL : backend_find_far(&far, &error);
    if (!place && !error && (far.context || far.namespace))
        flags_fail("volume", "--context and --namespace are for your own volumes on kubernetes");
    g_autoptr(GPtrArray) list = place   ? act_far(request, place, &error)
                                : error ? NULL
                                        : act_here(request, far.backend, user, &error);
    if (list)
        (json ? json_print_list : print_table)(list);
    return verb_result(if_exists ? error_unless(error, ERROR_NOT_FOUND) : error);
}
