/* org.cordon.Cordon1.Manager */
#include <string.h>

#include "common/base/error.h"
#include "common/wire/bus-message.h"
#include "common/wire/bus-names.h"
#include "common/wire/options.h"
#include "daemon/engine/api/api.h"
#include "daemon/engine/api/call-filter.h"
#include "daemon/engine/api/expectation.h"
#include "daemon/engine/api/job-bus.h"
#include "daemon/engine/api/methods.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/api/workspace-bus.h"
#include "daemon/engine/core/call.h"
#include "daemon/engine/life/network-change.h"

/* Reads a name. NULL means that the call has been dealt with. */
static Workspace *read_workspace(sd_bus_message *message) {
    g_autoptr(GError) error = NULL;
    const char *name = "";
    sd_bus_message_read(message, "s", &name);
    Workspace *workspace = manager_resolve(manager.caller, name, &error);
    /* Whether another user has a name is private too. */
    bool own = workspace ? workspace->record->owner == manager.caller : !strchr(name, '/');
    if (!own && !call_filter_allows_others(message))
        return NULL;
    if (!workspace)
        message_fail(message, error);
    return workspace;
}

static int method_get(sd_bus_message *message, void *data, sd_bus_error *unused) {
    const Workspace *workspace = read_workspace(message);
    return workspace ? message_return(message, g_variant_new("(o)", workspace->path)) : 1;
}

static int method_exec_by_name(sd_bus_message *message, void *data, sd_bus_error *unused) {
    Workspace *workspace = read_workspace(message);
    return workspace ? method_exec(message, workspace, unused) : 1;
}

static int method_list(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) options =
        options_read(message, (const Key[]){{.name = "all", .kind = KIND_SWITCH}, {0}}, &error);
    if (!options)
        return message_fail(message, error);
    g_auto(ListOptions) given = list_options_read(options);
    if (given.all && !call_filter_allows_others(message))
        return 1;
    g_autoptr(GPtrArray) list = manager_list(given.all ? 0 : manager.caller);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ssso)"));
    FOR_EACH (Workspace, workspace, list)
        g_variant_builder_add(&rows, "(ssso)", workspace->record->name,
                              workspace_state_word(workspace), health_word(workspace->health),
                              workspace->path);
    return message_return(message, g_variant_new("(a(ssso))", &rows));
}

static void on_refreshed(void *gather, Workspace *workspace, const GError *error) {
    gather_done(gather, workspace_is_removed(workspace) ? NULL : error);
}

static void on_refreshed_late(void *unused, Workspace *workspace, const GError *error) {
    print_failure(NULL, workspace_is_removed(workspace) ? NULL : error);
}

/* It does not wait for a workspace that is busy. That may take minutes, or need a worker, which
 * systemd starts only once the reload is over. */
static int method_reload(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    Call *call = NULL;
    if (manager.caller != 0 || !manager.bus)
        error_set(&error, ERROR_NOT_AUTHORIZED,
                  "only root can reload: use systemctl reload cordond");
    if (error || !manager_load_policy(&error) || !manager_policy_for(0, &error) ||
        !(call = call_hold(message, &error)))
        return message_fail(message, error);
    expectations_outdate();
    if (manager.host->spares)
        manager.host->spares->dismiss_all();
    Gather *gather = gather_new(call_done, call);
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) list = manager_list(0);
    FOR_EACH (Workspace, workspace, list) {
        uid_t owner = workspace->record->owner;
        if (workspace_has_units(workspace) && g_hash_table_add(owners, GUINT_TO_POINTER(owner)))
            manager.host->limit_owner(owner, gather_done, gather_add(gather));
        if (workspace->operations.length > 0)
            network_refresh(workspace, on_refreshed_late, NULL);
        else
            network_refresh(workspace, on_refreshed, gather_add(gather));
    }
    gather_done(gather, NULL);
    return 1;
}

static const char *version = CORDON_VERSION;

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    SD_BUS_PROPERTY("Version", "s", NULL, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    METHOD("CreateWorkspace", SD_BUS_ARGS("s", name, "a{sv}", spec), SD_BUS_RESULT("o", workspace),
           method_create),
    METHOD("ExpectWorkspace", SD_BUS_ARGS("s", project, "a{sv}", options), SD_BUS_NO_RESULT,
           method_expect),
    METHOD("PlanWorkspace", SD_BUS_ARGS("s", name, "a{sv}", spec),
           SD_BUS_RESULT("a{sv}", properties), method_plan),
    METHOD("GetWorkspace", SD_BUS_ARGS("s", name), SD_BUS_RESULT("o", workspace), method_get),
    METHOD("ListWorkspaces", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("a(ssso)", workspaces),
           method_list),
    METHOD("Exec",
           SD_BUS_ARGS("s", name, "aay", argv, "h", input, "h", output, "h", errors, "h", control,
                       "h", status, "a{sv}", options),
           SD_BUS_NO_RESULT, method_exec_by_name),
    METHOD("ExecSession",
           SD_BUS_ARGS("s", name, "aay", argv, "h", input, "h", output, "h", errors, "h", control,
                       "h", status, "h", session, "a{sv}", options),
           SD_BUS_NO_RESULT, method_exec_by_name),
    METHOD("ReadEvents", SD_BUS_ARGS("a{sv}", options),
           SD_BUS_RESULT("aa{sv}", events, "s", cursor), method_read_events),
    METHOD("ListVolumes", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("aa{sv}", volumes),
           method_list_volumes),
    METHOD("HasVolume", SD_BUS_ARGS("s", name, "a{sv}", options), SD_BUS_RESULT("b", exists),
           method_has_volume),
    METHOD("CreateVolume", SD_BUS_ARGS("s", name, "a{sv}", options), SD_BUS_NO_RESULT,
           method_create_volume),
    METHOD("RemoveVolume", SD_BUS_ARGS("s", name, "a{sv}", options), SD_BUS_RESULT("o", job),
           method_remove_volume),
    METHOD("SetSecret", SD_BUS_ARGS("s", name, "ay", value, "a{sv}", options), SD_BUS_NO_RESULT,
           method_set_secret),
    METHOD("ListSecrets", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("a(ss)", secrets),
           method_list_secrets),
    METHOD("RemoveSecret", SD_BUS_ARGS("s", name, "a{sv}", options), SD_BUS_NO_RESULT,
           method_remove_secret),
    METHOD("ImportWorkspace", SD_BUS_ARGS("s", name, "s", path, "a{sv}", spec),
           SD_BUS_RESULT("o", job), method_import),
    METHOD("ImportImage", SD_BUS_ARGS("s", name, "s", source, "a{sv}", options),
           SD_BUS_RESULT("o", job), method_import_image),
    METHOD("ListImages", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("aa{sv}", images),
           method_list_images),
    METHOD("RemoveImage", SD_BUS_ARGS("s", name, "a{sv}", options), SD_BUS_RESULT("o", job),
           method_remove_image),
    METHOD("DiffHeld", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("o", job), method_held),
    METHOD("ApplyHeld", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("o", job), method_held),
    METHOD("DiscardHeld", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("o", job), method_held),
    METHOD("Reload", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_reload),
    SD_BUS_VTABLE_END,
};

static bool serve_root(sd_bus *bus, GError **error) {
    return succeeded(
               sd_bus_add_object_vtable(bus, NULL, BUS_ROOT, INTERFACE_MANAGER, vtable, &version),
               "serve the manager", error) &&
           succeeded(sd_bus_add_object_manager(bus, NULL, BUS_ROOT), "list objects", error);
}

bool api_serve(sd_bus *bus, GError **error) {
    return call_filter_install(bus, error) && serve_root(bus, error) &&
           workspace_bus_serve(bus, error) && job_bus_serve(bus, error);
}
