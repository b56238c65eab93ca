#include "daemon/engine/life/throwaway.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/spec/far.h"
#include "daemon/engine/life/lifecycle.h"

/* In the runtime folder, so that it outlasts the daemon and goes with the units. */
#define CALLER_FILE "caller"

static void on_holder_gone(void *data) {
    Workspace *workspace = data;
    if (manager.host->spares)
        manager.host->spares->hurry(workspace);
    lifecycle_remove(workspace, NULL, NULL);
}

static void end_if_stopped_since(Operation *operation) {
    g_autofree char *path = runtime_path(operation->workspace->record->id, CALLER_FILE);
    g_clear_pointer(&operation->workspace->departure, departure_free);
    if (access(path, F_OK) < 0)
        operation_end(operation);
    else
        operation_next(operation, NULL);
}

static void on_caller_gone(void *workspace) {
    static const Step steps[] = {end_if_stopped_since, HALT, lifecycle_stop_elsewhere,
                                 lifecycle_mark_stopped, NULL};
    operation_submit((Operation){workspace, steps, .halts = true});
}

void throwaway_watch(Workspace *workspace) {
    const char *holder = workspace->record->holder;
    g_autofree char *path = runtime_path(workspace->record->id, CALLER_FILE);
    g_autofree char *caller = NULL;
    if (holder)
        workspace->departure = departure_watch(holder, on_holder_gone, workspace);
    else if (g_file_get_contents(path, &caller, NULL, NULL))
        workspace->departure = departure_watch(caller, on_caller_gone, workspace);
}

static void release(Operation *operation) {
    Record *record = operation->workspace->record;
    g_autofree char *caller = runtime_path(record->id, CALLER_FILE);
    unlink(caller);
    far_remove_marker(record->id, FAR_THROWAWAY);
    g_clear_pointer(&operation->workspace->departure, departure_free);
    g_clear_pointer(&record->holder, g_free);
    spec_unset(record->spec, KEY_THROWAWAY);
    operation_save_record(operation);
}

void throwaway_keep(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {release, operation_sync_folder, NULL};
    operation_submit((Operation){workspace, steps, .done = done, .data = data});
}

bool throwaway_stop_with(Workspace *workspace, const char *caller, GError **error) {
    g_autofree char *path = runtime_path(workspace->record->id, CALLER_FILE);
    if (!file_overwrite(path, caller, strlen(caller)))
        return fail_errno(error, "cannot write %s", path);
    throwaway_watch(workspace);
    return true;
}
