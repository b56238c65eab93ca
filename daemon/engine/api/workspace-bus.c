#include "daemon/engine/api/workspace-bus.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/bus-message.h"
#include "common/wire/bus-names.h"
#include "daemon/engine/api/methods.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/api/workspace-properties.h"
#include "daemon/engine/core/announce.h"
#include "daemon/engine/core/operation.h"
#include "daemon/engine/life/keeper-link.h"
#include "daemon/engine/life/lifecycle.h"
#include "daemon/engine/life/network-change.h"
#include "daemon/engine/life/throwaway.h"

static int get_property(sd_bus *bus, const char *path, const char *interface, const char *name,
                        sd_bus_message *reply, void *workspace, sd_bus_error *unused) {
    /* A word that lasts only during a change is otherwise not announced, and a cache would keep
     * it. */
    workspace_announce(workspace);
    return variant_append(reply, workspace_property(workspace, name));
}

static void on_changed(void *call, Workspace *workspace, const GError *error) {
    call_finish(call, NULL, error);
}

static int change(sd_bus_message *message, Workspace *workspace,
                  void (*how)(Workspace *, OperationFunc, void *)) {
    g_autoptr(GError) error = NULL;
    Call *call = NULL;
    if (!options_read_none(message, &error) || !(call = call_hold(message, &error)))
        return message_fail(message, error);
    how(workspace, on_changed, call);
    return 1;
}

static int method_start(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return change(message, workspace, lifecycle_start);
}

static int method_keep(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return change(message, workspace, throwaway_keep);
}

static int method_stop(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return change(message, workspace, lifecycle_stop);
}

static int method_restart(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return change(message, workspace, lifecycle_restart);
}

static int method_start_service(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return change(message, workspace, lifecycle_service_start);
}

static int method_stop_service(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return change(message, workspace, lifecycle_service_stop);
}

static int method_restart_service(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    return change(message, workspace, lifecycle_service_restart);
}

static void on_removed(void *job, Workspace *workspace, const GError *error) {
    job_finish(job, error);
}

static int method_remove(sd_bus_message *message, void *data, sd_bus_error *unused) {
    enum { QUEUED_MAX = 512 };
    Workspace *workspace = data;
    g_autoptr(GError) error = NULL;
    /* It is answered at once, so the quota for calls does not bound it. */
    if (workspace->operations.length >= QUEUED_MAX)
        error_set(&error, ERROR_LIMIT_EXCEEDED, "too many changes to this workspace are waiting");
    if (error || !options_read_none(message, &error))
        return message_fail(message, error);
    Job *job = job_new(workspace->record->owner, "remove");
    GVariant *reply = g_variant_new("(o)", job->path);
    lifecycle_remove(workspace, on_removed, job);
    return message_return(message, reply);
}

static int method_change_network(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *name = "";
    sd_bus_message_read(message, "s", &name);
    const NetworkChange *kind = network_change_find(name, &error);
    g_autoptr(GVariant) written = kind ? variant_read(message, &error) : NULL;
    g_autoptr(Spec) entries = written ? network_change_parse(kind, written, &error) : NULL;
    Call *call = NULL;
    if (!entries || !options_read_none(message, &error) || !(call = call_hold(message, &error)))
        return message_fail(message, error);
    network_change(workspace, kind, g_steal_pointer(&entries), call_done, call);
    return 1;
}

typedef struct {
    Call *call;
    char *folder;
} Trial;

static void ask_for_id_map(Operation *operation) {
    const Trial *trial = operation->data;
    keeper_ask(operation->workspace, KEEPER_TRY_ID_MAP,
               keeper_folder_pack(&(KeeperFolder){.folder = trial->folder}), operation_next,
               operation);
}

static void on_tried(void *data, Workspace *workspace, const GError *error) {
    g_autofree Trial *trial = data;
    call_finish(trial->call, NULL, error);
    g_free(trial->folder);
}

static int method_try_id_map(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    static const Step steps[] = {ask_for_id_map, NULL};
    g_autoptr(GError) error = NULL;
    const char *folder = "";
    Call *call = NULL;
    if (!succeeded(sd_bus_message_read(message, "s", &folder), "read the folder", &error) ||
        !options_read_none(message, &error) || !(call = call_hold(message, &error)))
        return message_fail(message, error);
    operation_submit((Operation){
        workspace, steps, .done = on_tried,
        .data = g_memdup2(&(Trial){call, text_from_bytes(folder, strnlen(folder, PATH_MAX))},
                          sizeof(Trial))});
    return 1;
}

#define PROPERTY(name, type, flags) SD_BUS_PROPERTY(name, type, get_property, 0, flags)
#define OPTIONS SD_BUS_ARGS("a{sv}", options)
#define TEXT SD_BUS_RESULT("s", text)
#define JOB SD_BUS_RESULT("o", job)
#define TOOL(name, ...) METHOD(name, SD_BUS_ARGS(__VA_ARGS__, "a{sv}", options), TEXT, method_tool)

static const sd_bus_vtable vtable[] = {
    SD_BUS_VTABLE_START(0),
    PROPERTY("Name", "s", SD_BUS_VTABLE_PROPERTY_CONST),
    PROPERTY("Id", "s", SD_BUS_VTABLE_PROPERTY_CONST),
    PROPERTY("Owner", "s", SD_BUS_VTABLE_PROPERTY_CONST),
    PROPERTY("OwnerUid", "u", SD_BUS_VTABLE_PROPERTY_CONST),
    PROPERTY("Backend", "s", SD_BUS_VTABLE_PROPERTY_CONST),
    PROPERTY("Shortfalls", "as", 0),
    PROPERTY("Stack", "s", 0),
    PROPERTY("Unit", "s", SD_BUS_VTABLE_PROPERTY_CONST),
    PROPERTY("ServiceUnit", "s", SD_BUS_VTABLE_PROPERTY_CONST),
    PROPERTY("Slice", "s", SD_BUS_VTABLE_PROPERTY_CONST),
    PROPERTY("State", "s", SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    PROPERTY("Changing", "b", 0),
    PROPERTY("Error", "s", 0),
    PROPERTY("Warnings", "as", 0),
    PROPERTY("Reminders", "as", 0),
    PROPERTY("Health", "s", SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    PROPERTY("HealthExitCode", "i", 0),
    PROPERTY("HealthOutput", "s", 0),
    PROPERTY("Setup", "s", 0),
    PROPERTY("SetupError", "s", 0),
    PROPERTY("Initializers", "aa{sv}", 0),
    PROPERTY("Service", "a{sv}", 0),
    PROPERTY("Project", "s", 0),
    /* Large: a listing that held them could pass the bus's limit, and get the daemon cut off. */
    PROPERTY("Spec", "a{sv}", SD_BUS_VTABLE_PROPERTY_EXPLICIT),
    PROPERTY("Boundary", "a{sv}", SD_BUS_VTABLE_PROPERTY_EXPLICIT),
    PROPERTY("Covers", "aa{sv}", SD_BUS_VTABLE_PROPERTY_EXPLICIT),
    PROPERTY("Summary", "as", SD_BUS_VTABLE_PROPERTY_EXPLICIT),
    PROPERTY("Limits", "a{sv}", 0),
    PROPERTY("Usage", "a{sv}", 0),
    PROPERTY("Published", "as", 0),
    PROPERTY("Job", "o", 0),
    METHOD("Start", OPTIONS, SD_BUS_NO_RESULT, method_start),
    METHOD("Stop", OPTIONS, SD_BUS_NO_RESULT, method_stop),
    METHOD("Keep", OPTIONS, SD_BUS_NO_RESULT, method_keep),
    METHOD("Restart", OPTIONS, SD_BUS_NO_RESULT, method_restart),
    METHOD("StartService", OPTIONS, SD_BUS_NO_RESULT, method_start_service),
    METHOD("StopService", OPTIONS, SD_BUS_NO_RESULT, method_stop_service),
    METHOD("RestartService", OPTIONS, SD_BUS_NO_RESULT, method_restart_service),
    METHOD("Remove", OPTIONS, SD_BUS_RESULT("o", job), method_remove),
    METHOD("Configure", SD_BUS_ARGS("a{sv}", spec), SD_BUS_RESULT("o", job), method_configure),
    METHOD("Update", SD_BUS_ARGS("a{sv}", spec), SD_BUS_RESULT("as", needing_restart),
           method_update),
    METHOD("Run", SD_BUS_ARGS("s", shell_command, "a{sv}", options),
           SD_BUS_RESULT("i", exit_code, "s", output, "t", duration_usec), method_tool),
    TOOL("MonitorStart", "s", shell_command),
    TOOL("MonitorPoll", "s", id),
    TOOL("MonitorStop", "s", id),
    TOOL("ReadFile", "s", path),
    TOOL("WriteFile", "s", path, "s", content),
    TOOL("EditFile", "s", path, "s", old_text, "s", new_text),
    METHOD("ListFiles", OPTIONS, TEXT, method_tool),
    TOOL("Search", "s", pattern),
    TOOL("GitClone", "s", url),
    METHOD("GitPull", OPTIONS, TEXT, method_tool),
    METHOD("GitPush", OPTIONS, TEXT, method_tool),
    METHOD("Status", OPTIONS, TEXT, method_tool),
    TOOL("Wipe", "s", confirm),
    METHOD("CancelCall", SD_BUS_ARGS("s", call_id, "a{sv}", options), SD_BUS_NO_RESULT,
           method_cancel_call),
    METHOD("ListApprovals", OPTIONS, SD_BUS_RESULT("aa{sv}", approvals), method_list_approvals),
    METHOD("AnswerApproval", SD_BUS_ARGS("s", id, "s", answer, "a{sv}", options), SD_BUS_NO_RESULT,
           method_answer_approval),
    METHOD("ReadAudit", OPTIONS, SD_BUS_RESULT("aa{sv}", entries, "s", cursor), method_read_log),
    METHOD("ReadLog", OPTIONS, SD_BUS_RESULT("a(tss)", entries, "s", cursor), method_read_log),
    METHOD("ReadNetworkLog", OPTIONS, SD_BUS_RESULT("aa{sv}", entries, "s", cursor),
           method_read_log),
    METHOD("ChangeNetwork", SD_BUS_ARGS("s", change, "as", entries, "a{sv}", options),
           SD_BUS_NO_RESULT, method_change_network),
    METHOD("Diff", OPTIONS, JOB, method_review),
    METHOD("Apply", OPTIONS, JOB, method_review),
    METHOD("Discard", OPTIONS, JOB, method_review),
    METHOD("Snapshot", SD_BUS_ARGS("s", label, "a{sv}", options), JOB, method_snapshot),
    METHOD("ListSnapshots", OPTIONS, SD_BUS_RESULT("aa{sv}", snapshots), method_list_snapshots),
    METHOD("RemoveSnapshot", SD_BUS_ARGS("s", label, "a{sv}", options), JOB,
           method_remove_snapshot),
    METHOD("Rollback", SD_BUS_ARGS("s", label, "a{sv}", options), JOB, method_rollback),
    METHOD("Duplicate", SD_BUS_ARGS("s", name, "a{sv}", options), JOB, method_duplicate),
    METHOD("Export", SD_BUS_ARGS("s", path, "a{sv}", options), JOB, method_export),
    METHOD("LendKey", SD_BUS_ARGS("s", variable, "ay", value, "a{sv}", options), SD_BUS_NO_RESULT,
           method_lend_key),
    METHOD("TryIdMap", SD_BUS_ARGS("s", folder, "a{sv}", options), SD_BUS_NO_RESULT,
           method_try_id_map),
    SD_BUS_SIGNAL_WITH_ARGS("StateChanged", SD_BUS_ARGS("s", state), 0),
    SD_BUS_SIGNAL_WITH_ARGS("HealthChanged", SD_BUS_ARGS("s", health), 0),
    SD_BUS_SIGNAL_WITH_ARGS("ApprovalRequested", SD_BUS_ARGS("s", id), 0),
    SD_BUS_VTABLE_END,
};

size_t workspace_listed_size(const Workspace *workspace) {
    size_t size = 0;
    for (const sd_bus_vtable *entry = vtable; entry->type != _SD_BUS_VTABLE_END; entry++) {
        if (entry->type != _SD_BUS_VTABLE_PROPERTY ||
            entry->flags & SD_BUS_VTABLE_PROPERTY_EXPLICIT)
            continue;
        g_autoptr(GVariant) value =
            g_variant_ref_sink(workspace_property(workspace, entry->x.property.member));
        size += g_variant_get_size(value);
    }
    return size;
}

static int find(sd_bus *bus, const char *path, const char *interface, void *data, void **found,
                sd_bus_error *unused) {
    *found = manager_find_by_path(path);
    return *found != NULL;
}

static int enumerate(sd_bus *bus, const char *prefix, void *data, char ***paths,
                     sd_bus_error *unused) {
    g_autoptr(GPtrArray) list = manager_list(manager.caller);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    FOR_EACH (Workspace, workspace, list)
        g_strv_builder_add(builder, workspace->path);
    *paths = g_strv_builder_end(builder);
    return 0;
}

bool workspace_bus_serve(sd_bus *bus, GError **error) {
    return succeeded(sd_bus_add_fallback_vtable(bus, NULL, BUS_WORKSPACES, INTERFACE_WORKSPACE,
                                                vtable, find, NULL),
                     "serve workspaces", error) &&
           succeeded(sd_bus_add_node_enumerator(bus, NULL, BUS_WORKSPACES, enumerate, NULL),
                     "list workspaces", error);
}
