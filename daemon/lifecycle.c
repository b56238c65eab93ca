/* Creating, restarting and starting after a boot share their steps, so they cannot drift apart. */
#include "daemon/lifecycle.h"

#include "common/error.h"
#include "common/names.h"
#include "common/variant.h"
#include "daemon/health.h"
#include "daemon/helper.h"
#include "daemon/operation.h"
#include "daemon/owner-slice.h"
#include "daemon/provision.h"
#include "daemon/units.h"

static const char *id_of(const Operation *operation) {
    return operation->workspace->record->id;
}

static void log_event(const Operation *operation, Event event, const char *text) {
    event_log(event, workspace_subject(operation->workspace), NULL, "%s", text);
}

/* Starting */

static void end_if_running(Operation *operation) {
    if (operation->workspace->status)
        operation_end(operation);
    else
        operation_next(operation, NULL);
}

static void on_account(void *data, GVariant *result, const GError *failure) {
    Operation *operation = data;
    const Record *record = operation->workspace->record;
    g_autoptr(GError) error = NULL;
    g_autoptr(Account) owner = result ? account_from_variant(result) : NULL;
    const Policy *policy = owner ? manager_policy(&error) : NULL;
    if (policy)
        operation->plan =
            plan_make(record->id, record->name, operation->spec ? operation->spec : record->spec,
                      owner, policy, &error);
    operation_next(operation, failure ? failure : error);
}

static void make_plan(Operation *operation) {
    g_autofree char *uid = g_strdup_printf("%u", operation->workspace->record->owner);
    helper_find_account(operation->workspace->record->owner, uid, on_account, operation);
}

static void sync_owner_slice(Operation *operation) {
    owner_slice_sync(operation->workspace->record->owner, operation_next, operation);
}

static void write_plan(Operation *operation) {
    Workspace *workspace = operation->workspace;
    g_autofree char *folder = runtime_path(id_of(operation), NULL);
    g_autofree char *path = runtime_path(id_of(operation), "plan");
    g_autoptr(GError) error = NULL;
    workspace->in_slice = true;
    workspace->plan = g_steal_pointer(&operation->plan);
    if (g_mkdir_with_parents(folder, 0700) < 0)
        error_set_errno(&error, "cannot make %s", folder);
    else
        plan_save(workspace->plan, path, &error);
    operation_next(operation, error);
}

/* What a keeper left behind when it gave up; or NULL. */
static GError *keepers_error(const Operation *operation) {
    g_autofree char *path = runtime_path(id_of(operation), "error");
    g_autoptr(GVariant) cause = variant_load(path, ERROR_VARIANT_TYPE, NULL);
    GError *error = NULL;
    if (cause)
        error_from_variant(&error, cause);
    return error;
}

static void on_keeper_started(void *operation, const GError *failure) {
    g_autoptr(GError) error = failure ? keepers_error(operation) : NULL;
    operation_next(operation, error ? error : failure);
}

static void start_keeper(Operation *operation) {
    units_start_keeper(operation->workspace->plan, on_keeper_started, operation);
}

static void connect_keeper(Operation *operation) {
    workspace_connect(operation->workspace, operation_next, operation);
}

static void mark_started(Operation *operation) {
    workspace_set_failure(operation->workspace, NULL);
    log_event(operation, EVENT_STARTED, "started");
    operation_next(operation, NULL);
}

static void expect_running(Operation *operation) {
    g_autoptr(GError) error = NULL;
    if (!operation->workspace->status)
        error_set(&error, ERROR_FAILED, "the workspace ended while it was starting");
    operation_next(operation, error);
}

#define BUILD write_plan, sync_owner_slice, start_keeper, connect_keeper

/* The service */

static bool may_serve(const Workspace *workspace) {
    SetupState setup = workspace->record->setup;
    return workspace->status && (setup == SETUP_NONE || setup == SETUP_DONE);
}

static void unless_missing(void *operation, const GError *error) {
    operation_next(operation, g_error_matches(error, CORDON_ERROR, ERROR_NOT_FOUND) ? NULL : error);
}

static void unless_existing(void *operation, const GError *error) {
    operation_next(operation, g_error_matches(error, CORDON_ERROR, ERROR_EXISTS) ? NULL : error);
}

static bool service_has_run(const Workspace *workspace) {
    return workspace->status && dict_number(workspace->status, "service-runs") > 0;
}

static void stop_service(Operation *operation) {
    g_autofree char *unit = unit_service(id_of(operation));
    if (service_has_run(operation->workspace))
        units_stop(unit, unless_missing, operation);
    else
        operation_next(operation, NULL);
}

static void start_service(Operation *operation) {
    const Workspace *workspace = operation->workspace;
    if (may_serve(workspace) && *workspace->plan->service_command)
        units_start_service(workspace->plan, unless_existing, operation);
    else
        operation_next(operation, NULL);
}

static void start_service_if_new(Operation *operation) {
    if (service_has_run(operation->workspace))
        operation_next(operation, NULL);
    else
        start_service(operation);
}

static void start_checks(Operation *operation) {
    Workspace *workspace = operation->workspace;
    g_clear_pointer(&workspace->health, health_free);
    if (may_serve(workspace))
        workspace->health = health_start(workspace);
    operation_next(operation, NULL);
}

static void resume_checks(Operation *operation) {
    Workspace *workspace = operation->workspace;
    if (may_serve(workspace))
        workspace->health = health_resume(workspace);
    operation_next(operation, NULL);
}

/* Stopping */

static void stop_units(Operation *operation) {
    Workspace *workspace = operation->workspace;
    g_autofree char *slice = unit_slice(workspace->record->owner, id_of(operation));
    workspace_disconnect(workspace);
    if (workspace->in_slice)
        units_stop(slice, unless_missing, operation);
    else
        operation_next(operation, NULL);
}

static void leave_slice(Operation *operation) {
    g_autofree char *folder = runtime_path(id_of(operation), NULL);
    g_autoptr(GError) error = NULL;
    bool was_in_slice = operation->workspace->in_slice;
    operation->workspace->in_slice = false;
    if (was_in_slice && remove_flat_folder(folder, &error))
        sync_owner_slice(operation);
    else
        operation_next(operation, error);
}

static void mark_stopped(Operation *operation) {
    workspace_set_failure(operation->workspace, NULL);
    if (operation->was_running)
        log_event(operation, EVENT_STOPPED, "stopped");
    operation_next(operation, NULL);
}

static void set_failure(Operation *operation, const char *message) {
    workspace_set_failure(operation->workspace, message);
    g_autofree char *line = g_strdelimit(g_strconcat("failed: ", message, NULL), "\n", ' ');
    log_event(operation, EVENT_FAILED, line);
}

static void mark_failed(Operation *operation) {
    set_failure(operation, operation->error->message);
    operation_next(operation, NULL);
}

/* An operation that came first may have dealt with the keeper's end already. */
static void find_out_why(Operation *operation) {
    g_autofree char *marker = runtime_path(id_of(operation), "stopped");
    if (operation->workspace->status || !operation->workspace->in_slice) {
        operation_end(operation);
        return;
    }
    g_autoptr(GError) cause = keepers_error(operation);
    if (access(marker, F_OK) == 0)
        log_event(operation, EVENT_STOPPED, "stopped through systemd");
    else
        set_failure(operation,
                    cause ? cause->message
                          : "its keeper or init was killed, or hung\ncordon start brings it back.");
    operation_next(operation, NULL);
}

#define HALT stop_units, leave_slice

/* Records */

static void save_record(Operation *operation) {
    g_autoptr(GError) error = NULL;
    record_save(operation->workspace->record, &error);
    operation_next(operation, error);
}

static void replace_record(Operation *operation) {
    operation->old_record = operation->workspace->record;
    operation->workspace->record = record_new(operation->plan, g_steal_pointer(&operation->spec));
    operation->workspace->record->holder = g_strdup(operation->old_record->holder);
    save_record(operation);
}

static void restore_record(Operation *operation) {
    Workspace *workspace = operation->workspace;
    if (!operation->old_record) {
        operation_end(operation);
        return;
    }
    record_free(workspace->record);
    workspace->record = g_steal_pointer(&operation->old_record);
    error_add_hint(&operation->error, "The workspace keeps its old settings.");
    save_record(operation);
}

static void on_started_again(void *data, Workspace *workspace, const GError *error) {
    Operation *failed = data;
    failed->done(failed->data, workspace, failed->error);
    g_error_free(failed->error);
    g_free(failed);
}

/* The caller hears of the failure once the workspace is as it was. */
static void start_again(Operation *operation) {
    if (operation->was_running) {
        Operation *failed = g_new(Operation, 1);
        *failed = (Operation){.error = g_error_copy(operation->error),
                              .done = operation->done,
                              .data = operation->data};
        operation->done = NULL;
        lifecycle_start(operation->workspace, on_started_again, failed);
    }
    operation_next(operation, NULL);
}

static void mark_created(Operation *operation) {
    log_event(operation, EVENT_CREATED, "created");
    workspace_announce_added(operation->workspace);
    operation_next(operation, NULL);
}

static void mark_configured(Operation *operation) {
    log_event(operation, EVENT_CONFIGURED, "has new settings");
    operation_next(operation, NULL);
}

static void provision(Operation *operation) {
    provision_start(operation->workspace);
    operation_next(operation, NULL);
}

/* Removing */

static void retire_record(Operation *operation) {
    g_autoptr(GError) error = NULL;
    operation->workspace->removed = record_retire(id_of(operation), &error);
    operation_next(operation, error);
}

/* The unit's result does not matter: what is left shows when the folders are removed. */
static void on_files_deleted(void *operation, const GError *ignored) {
    g_autoptr(GError) error = NULL;
    if (!record_erase(id_of(operation), &error))
        error_add_hint(&error, "An administrator can delete what is left; cordond tries again "
                               "when it next starts.");
    operation_next(operation, error);
}

static void delete_files(Operation *operation) {
    g_autofree char *files = files_path(id_of(operation));
    if (access(files, F_OK) == 0)
        units_delete_files(id_of(operation), operation->workspace->record->owner, on_files_deleted,
                           operation);
    else
        on_files_deleted(operation, NULL);
}

static void mark_removed(Operation *operation) {
    log_event(operation, EVENT_REMOVED, "removed");
    workspace_announce_removed(operation->workspace);
    operation_next(operation, NULL);
}

static void load_plan(Operation *operation) {
    g_autofree char *path = runtime_path(id_of(operation), "plan");
    g_autoptr(GError) error = NULL;
    operation->workspace->plan = plan_load(path, &error);
    operation_next(operation, error);
}

/* The operations */

static const Step give_up[] = {HALT, mark_failed, NULL};
static const Step discard[] = {retire_record, HALT, delete_files, NULL};
static const Step clean_up[] = {find_out_why, HALT, NULL};

void lifecycle_create(Workspace *workspace, Plan *plan, LifecycleFunc done, void *data) {
    static const Step steps[] = {save_record, BUILD, mark_created, mark_started, provision, NULL};
    operation_submit(
        (Operation){workspace, steps, discard, .done = done, .data = data, .plan = plan});
}

void lifecycle_configure(Workspace *workspace, Spec *spec, LifecycleFunc done, void *data) {
    static const Step steps[] = {make_plan,       HALT,         replace_record, BUILD,
                                 mark_configured, mark_started, provision,      NULL};
    static const Step undo[] = {restore_record, HALT, start_again, NULL};
    operation_submit((Operation){workspace, steps, undo, .done = done, .data = data, .spec = spec});
}

void lifecycle_start(Workspace *workspace, LifecycleFunc done, void *data) {
    static const Step steps[] = {end_if_running, HALT,         make_plan,      BUILD, mark_started,
                                 start_service,  start_checks, expect_running, NULL};
    operation_submit((Operation){workspace, steps, give_up, .done = done, .data = data});
}

void lifecycle_restart(Workspace *workspace, LifecycleFunc done, void *data) {
    static const Step steps[] = {HALT,          mark_stopped, make_plan,      BUILD, mark_started,
                                 start_service, start_checks, expect_running, NULL};
    operation_submit((Operation){workspace, steps, give_up, .done = done, .data = data});
}

void lifecycle_stop(Workspace *workspace, LifecycleFunc done, void *data) {
    static const Step steps[] = {HALT, mark_stopped, NULL};
    operation_submit((Operation){workspace, steps, give_up, .done = done, .data = data});
}

void lifecycle_remove(Workspace *workspace, LifecycleFunc done, void *data) {
    static const Step steps[] = {HALT, retire_record, mark_removed, delete_files, NULL};
    operation_submit((Operation){workspace, steps, give_up, .done = done, .data = data});
}

void lifecycle_finish_removal(Workspace *workspace, LifecycleFunc done, void *data) {
    operation_submit((Operation){workspace, discard, .done = done, .data = data});
}

void lifecycle_restart_service(Workspace *workspace, LifecycleFunc done, void *data) {
    static const Step steps[] = {stop_service, start_service, start_checks, NULL};
    operation_submit((Operation){workspace, steps, .done = done, .data = data});
}

void lifecycle_adopt(Workspace *workspace, LifecycleFunc done, void *data) {
    static const Step steps[] = {load_plan, connect_keeper, start_service_if_new, resume_checks,
                                 NULL};
    operation_submit((Operation){workspace, steps, clean_up, .done = done, .data = data});
}

void lifecycle_clean_up(Workspace *workspace) {
    operation_submit((Operation){workspace, .steps = clean_up});
}
