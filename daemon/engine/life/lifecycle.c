/* Creating, restarting and starting after a boot share their steps, so they cannot drift apart. */
#include "daemon/engine/life/lifecycle.h"

#include <sys/statvfs.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/timer.h"
#include "common/base/variant.h"
#include "common/plan/fit.h"
#include "daemon/engine/core/announce.h"
#include "daemon/engine/core/disk.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/life/health.h"
#include "daemon/engine/life/keeper-link.h"
#include "daemon/engine/life/network-change.h"
#include "daemon/engine/life/on-start.h"
#include "daemon/engine/life/provision.h"
#include "daemon/engine/life/service.h"

#define RETRY_USEC (3ULL * G_USEC_PER_SEC)

static const char *id_of(const Operation *operation) {
    return operation->workspace->record->id;
}

static void sync_owner_slice(Operation *operation) {
    manager.host->limit_owner(operation->workspace->record->owner, operation_next, operation);
}

/* What a keeper left behind when it gave up; or NULL. */
static GError *keepers_error(const Operation *operation) {
    g_autofree char *path = runtime_path(id_of(operation), "error");
    g_autoptr(GVariant) cause = variant_load(path, ERROR_VARIANT_TYPE, NULL);
    GError *error = NULL;
    struct statvfs disk;
    if (cause)
        error_from_variant(&error, cause);
    else if (statvfs(runtime_dir(), &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail == 0)
        error_set(&error, ERROR_FAILED, "its keeper has ended, and could not note why in %s: %s",
                  runtime_dir(), g_strerror(ENOSPC));
    return error;
}

/* Stopping */

static void forget_running(Workspace *workspace) {
    provision_interrupt(workspace, "the workspace stopped");
    g_clear_pointer(&workspace->health, health_free);
    keeper_disconnect(workspace);
    fd_clear(&workspace->spare);
    g_clear_pointer(&workspace->plan, plan_free);
}

static void set_failure(Operation *operation, const char *message) {
    workspace_set_failure(operation->workspace, message);
    g_autofree char *line = g_strdelimit(g_strconcat("failed: ", message, NULL), "\n", ' ');
    workspace_log(operation->workspace, EVENT_FAILED, "%s", line);
}

static int remove_again(sd_event_source *source, uint64_t now, void *workspace) {
    lifecycle_finish_removal(workspace, NULL, NULL);
    return 0;
}

/* Units that may still run keep their files and their runtime folder, so neither the operation nor
 * its recovery goes on. The next start, stop or removal tries again. Nobody can ask that of a
 * workspace that has left the API, so a timer does. */
static void on_units_stopped(void *data, const GError *failure) {
    Operation *operation = data;
    Workspace *workspace = operation->workspace;
    if (!error_unless(failure, ERROR_NOT_FOUND)) {
        operation_next(operation, NULL);
        return;
    }
    g_autoptr(GError) error = g_error_copy(failure);
    error_add_context(&error, "it could not be stopped, and may still run");
    if (g_strcmp0(workspace->failure, error->message) != 0)
        set_failure(operation, error->message);
    if (!operation->error)
        operation->error = g_steal_pointer(&error);
    if (workspace_is_removed(workspace))
        timer_set(&workspace->retry, RETRY_USEC, remove_again, workspace);
    operation_end(operation);
}

void lifecycle_stop_units(Operation *operation) {
    Workspace *workspace = operation->workspace;
    g_autofree char *slice = unit_slice(workspace->record->owner, id_of(operation));
    forget_running(workspace);
    if (workspace_has_units(workspace))
        manager.host->stop_unit(slice, on_units_stopped, operation);
    else
        operation_next(operation, NULL);
}

void lifecycle_leave_slice(Operation *operation) {
    g_autofree char *folder = runtime_path(id_of(operation), NULL);
    g_autoptr(GError) error = NULL;
    bool had_units = workspace_has_units(operation->workspace);
    workspace_change(operation->workspace, CHANGE_UNITS_GONE);
    if (had_units && remove_flat_folder(folder, &error))
        sync_owner_slice(operation);
    else
        operation_next(operation, error);
}

void lifecycle_end_older(Operation *operation) {
    if (manager.host->end_older)
        manager.host->end_older(operation->workspace, operation->only_starts, operation_next,
                                operation);
    else
        operation_next(operation, NULL);
}

/* Every start comes this way too, so nothing stays after a crash. */
void lifecycle_empty_tmp(Operation *operation) {
    g_autoptr(GError) error = NULL;
    scratch_delete_temporary(operation->workspace->record->owner, id_of(operation), &error);
    operation_next(operation, error);
}

void lifecycle_mark_stopped(Operation *operation) {
    workspace_set_failure(operation->workspace, NULL);
    if (operation->was_running)
        workspace_log(operation->workspace, EVENT_STOPPED, "stopped");
    operation_next(operation, NULL);
}

static void mark_failed(Operation *operation) {
    set_failure(operation, operation->error->message);
    operation_next(operation, NULL);
}

/* An operation that came first may have dealt with the keeper's end already. */
static void find_out_why(Operation *operation) {
    g_autofree char *marker = runtime_path(id_of(operation), "stopped");
    if (workspace_is_running(operation->workspace) || !workspace_has_units(operation->workspace)) {
        operation_end(operation);
        return;
    }
    if (workspace_is_unheard(operation->workspace)) {
        set_failure(operation, operation->error->message);
        operation_end(operation);
        return;
    }
    g_autoptr(GError) cause = keepers_error(operation);
    if (access(marker, F_OK) == 0)
        workspace_log(operation->workspace, EVENT_STOPPED,
                      manager.bus ? "stopped through systemd" : "stopped by a signal");
    else
        set_failure(operation,
                    cause ? cause->message
                          : "its keeper or init was killed, or hung\ncordon start brings it back.");
    operation_next(operation, NULL);
}

void lifecycle_stop_elsewhere(Operation *operation) {
    if (manager.host->stop_elsewhere)
        manager.host->stop_elsewhere(operation->workspace, operation_next, operation);
    else
        operation_next(operation, NULL);
}

static const Step clean_up[] = {find_out_why, HALT, NULL};

static void on_keeper_lost(Workspace *workspace) {
    forget_running(workspace);
    operation_submit((Operation){workspace, .steps = clean_up});
}

static void ask_if_idle(Operation *operation) {
    keeper_ask(operation->workspace, KEEPER_IDLE, NULL, operation_next, operation);
}

static void mark_idle(Operation *operation) {
    workspace_log(operation->workspace, EVENT_STOPPED, "stopped, since it was idle");
    operation_next(operation, NULL);
}

static void stop_if_idle(Workspace *workspace) {
    static const Step steps[] = {ask_if_idle, HALT, lifecycle_stop_elsewhere, mark_idle, NULL};
    operation_submit((Operation){workspace, .steps = steps});
}

/* Starting */

static void on_masks_checked(void *data, const GError *error) {
    Operation *operation = data;
    if (g_error_matches(error, CORDON_ERROR, ERROR_CANCELLED)) {
        workspace_log(operation->workspace, EVENT_STOPPED, "stopped, since %s", error->message);
        operation_next(operation, NULL);
        return;
    }
    operation->error = error ? g_error_copy(error) : NULL;
    operation_end(operation);
}

/* Masks that cannot follow the host are renewed by a whole start, with on-start and the service. */
static void end_if_running(Operation *operation) {
    Workspace *workspace = operation->workspace;
    if (!workspace_is_running(workspace))
        operation_next(operation, NULL);
    else if (plan_can(workspace->plan, ABILITY_MOUNTS) &&
             !plan_can(workspace->plan, ABILITY_LIVE_FILES))
        keeper_ask(workspace, KEEPER_CURRENT, NULL, on_masks_checked, operation);
    else
        operation_end(operation);
}

static void write_plan(Operation *operation) {
    Workspace *workspace = operation->workspace;
    g_autofree char *folder = runtime_path(id_of(operation), NULL);
    g_autofree char *path = runtime_path(id_of(operation), "plan");
    g_autoptr(GError) error = NULL;
    workspace_change(workspace, CHANGE_UNITS_ORDERED);
    workspace->plan = g_steal_pointer(&operation->plan);
    if (g_mkdir_with_parents(folder, 0700) < 0)
        error_set_errno(&error, "cannot make %s", folder);
    else
        plan_save(workspace->plan, path, &error);
    operation_next(operation, error);
}

static void on_keeper_heard(void *operation, const GError *failure) {
    g_autoptr(GError) error = failure ? keepers_error(operation) : NULL;
    operation_next(operation, error ? error : failure);
}

static void start_keeper(Operation *operation) {
    manager.host->start_keeper(operation->workspace->plan, on_keeper_heard, operation);
}

static void send_mailbox(Operation *operation) {
    const Plan *plan = operation->workspace->plan;
    if (manager.host->spares && plan->is_one_off)
        manager.host->spares->send_mailbox(plan->owner->uid, plan->id);
    operation_next(operation, NULL);
}

static void wake_spare(Operation *operation) {
    g_autoptr(GError) error = NULL;
    manager.host->spares->wake(id_of(operation), g_steal_fd(&operation->workspace->spare), &error);
    operation_next(operation, error);
}

/* While the keeper builds; or for a daemon that ended just before this step. */
static void start_gate(Operation *operation) {
    const Plan *plan = operation->workspace->plan;
    g_autofree char *socket = runtime_path(plan->id, GATE_SOCKET);
    if (network_is_private(plan->network) && access(socket, F_OK) < 0)
        manager.host->start_gate(plan, operation_next_unless_existing, operation);
    else
        operation_next(operation, NULL);
}

/* It may be one that an earlier daemon could not stop, or whose keeper was slow. */
static void mark_adopted(Operation *operation) {
    workspace_set_failure(operation->workspace, NULL);
    operation_next(operation, NULL);
}

#define RESUME mark_adopted, service_start_if_new, service_resume_checks

static void finish_adoption(Workspace *workspace) {
    static const Step steps[] = {RESUME, NULL};
    operation_submit((Operation){workspace, steps});
    network_refresh(workspace, NULL, NULL);
}

static void connect_keeper(Operation *operation) {
    static const KeeperHandlers handlers = {
        .on_idle = stop_if_idle, .on_heard_late = finish_adoption, .on_lost = on_keeper_lost};
    keeper_connect(operation->workspace, &handlers, on_keeper_heard, operation);
}

static void join_stack(Operation *operation) {
    keeper_join_stack(operation->workspace, operation_next, operation);
}

static void mark_started(Operation *operation) {
    workspace_set_failure(operation->workspace, NULL);
    workspace_log(operation->workspace, EVENT_STARTED, "started");
    operation_next(operation, NULL);
}

static void expect_running(Operation *operation) {
    g_autoptr(GError) error = NULL;
    if (!workspace_is_running(operation->workspace))
        error_set(&error, ERROR_FAILED, "the workspace ended while it was starting");
    operation_next(operation, error);
}

#define BUILD write_plan, sync_owner_slice, start_keeper, start_gate, connect_keeper, join_stack

/* Records */

static void begin_record(Operation *operation) {
    record_begin(operation->workspace->record, operation_next, operation);
}

static void finish_record(Operation *operation) {
    record_finish(operation->workspace->record);
    operation_next(operation, NULL);
}

static void replace_record(Operation *operation) {
    operation->old_record = operation->workspace->record;
    operation->workspace->record = record_new(operation->plan, g_steal_pointer(&operation->spec));
    operation->workspace->record->holder = g_strdup(operation->old_record->holder);
    g_variant_unref(operation->workspace->record->initializers);
    operation->workspace->record->initializers = g_variant_ref(operation->old_record->initializers);
    operation_save_record(operation);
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
        lifecycle_start_next(operation->workspace, on_started_again, failed);
    }
    operation_next(operation, NULL);
}

static void mark_created(Operation *operation) {
    workspace_log(operation->workspace, EVENT_CREATED, "created");
    workspace_announce_added(operation->workspace);
    operation_next(operation, NULL);
}

static void mark_configured(Operation *operation) {
    workspace_log(operation->workspace, EVENT_CONFIGURED, "has new settings");
    operation_next(operation, NULL);
}

static void provision(Operation *operation) {
    provision_start(operation->workspace);
    operation_next(operation, NULL);
}

/* Removing */

static void retire_record(Operation *operation) {
    g_autoptr(GError) error = NULL;
    if (record_retire(id_of(operation), &error))
        workspace_change(operation->workspace, CHANGE_RECORD_RETIRED);
    operation_next(operation, error);
}

/* A creation may have failed before there was a folder. */
static void sync_retirement(Operation *operation) {
    g_autofree char *folder = g_build_filename(WORKSPACES_DIR, id_of(operation), NULL);
    if (access(folder, F_OK) == 0)
        disk_sync(folder, operation_next, operation);
    else
        operation_next(operation, NULL);
}

/* The unit's result does not matter: what is left shows when the folders are removed. */
static void on_files_deleted(void *operation, const GError *ignored) {
    g_autoptr(GError) error = NULL;
    if (!record_erase(id_of(operation), &error))
        error_add_hint(
            &error,
            manager.bus
                ? "An administrator can delete what is left; cordond tries again when it next "
                  "starts."
                : "Unmount or delete what is left; your engine tries again when it next starts.");
    operation_next(operation, error);
}

static void delete_files(Operation *operation) {
    g_autofree char *files = files_path(id_of(operation));
    g_autofree char *snapshots = record_snapshots_path(id_of(operation));
    scratch_delete_each(operation->workspace->record->owner, snapshots);
    /* Empty homes need no unit. */
    if (!remove_flat_folder(files, NULL))
        manager.host->delete_files(files, NULL, operation->workspace->record->owner,
                                   on_files_deleted, operation);
    else
        on_files_deleted(operation, NULL);
}

static void remove_elsewhere(Operation *operation) {
    if (manager.host->remove_elsewhere)
        manager.host->remove_elsewhere(operation->workspace, operation_next, operation);
    else
        operation_next(operation, NULL);
}

static void announce_removed(Operation *operation) {
    if (!operation->workspace->retry)
        workspace_announce_removed(operation->workspace);
    operation_next(operation, NULL);
}

static void mark_removed(Operation *operation) {
    workspace_log(operation->workspace, EVENT_REMOVED, "removed");
    announce_removed(operation);
}

static void build_next_ahead(Operation *operation) {
    if (manager.host->spares)
        manager.host->spares->build_ahead(operation->workspace);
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
static const Step discard[] = {retire_record,   announce_removed, HALT, remove_elsewhere,
                               sync_retirement, delete_files,     NULL};

#define ONCE_IT_BUILDS                                                                             \
    start_gate, finish_record, connect_keeper, join_stack, mark_created, mark_started, provision
#define ANEW sync_owner_slice, start_keeper, send_mailbox, ONCE_IT_BUILDS

/* A spare may have died while it waited, which is no fault of this workspace's. One that could not
 * build it has said why. */
static void do_without_spare(Operation *operation) {
    static const Step again[] = {HALT, operation_make_plan, write_plan, ANEW, NULL};
    g_autoptr(GError) cause = keepers_error(operation);
    if (!cause)
        g_clear_error(&operation->error);
    operation->steps = cause ? discard : again;
    operation->recovery = discard;
    operation_next(operation, NULL);
}

static void rely_on_spare(Operation *operation) {
    static const Step recovery[] = {do_without_spare, NULL};
    operation->recovery = recovery;
    wake_spare(operation);
}

void lifecycle_create(Workspace *workspace, Plan *plan, OperationFunc done, void *data) {
    static const Step anew[] = {begin_record, write_plan, ANEW, NULL};
    static const Step from_spare[] = {begin_record, write_plan, rely_on_spare, ONCE_IT_BUILDS,
                                      NULL};
    const Step *steps = workspace->spare >= 0 ? from_spare : anew;
    if (workspace->spare >= 0)
        workspace_change(workspace, CHANGE_UNITS_ORDERED);
    operation_submit(
        (Operation){workspace, steps, discard, .done = done, .data = data, .plan = plan});
}

void lifecycle_configure(Workspace *workspace, Spec *spec, OperationFunc done, void *data) {
    static const Step steps[] = {operation_make_plan, HALT,         replace_record, BUILD,
                                 mark_configured,     mark_started, provision,      NULL};
    static const Step undo[] = {operation_restore_record, HALT, start_again, NULL};
    operation_submit((Operation){workspace, steps, undo, .done = done, .data = data, .spec = spec});
}

static void submit_start(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {
        end_if_running, HALT,          operation_make_plan,  BUILD,          mark_started,
        on_start_run,   service_start, service_start_checks, expect_running, NULL};
    operation_submit(
        (Operation){workspace, steps, give_up, .done = done, .data = data, .only_starts = true});
}

/* Every command comes this way, also in a workspace that is running. */
void lifecycle_start(Workspace *workspace, OperationFunc done, void *data) {
    g_autofree const char **callers =
        manager.environment ? g_variant_get_bytestring_array(manager.environment, NULL) : NULL;
    const char *demand = callers ? g_environ_getenv((char **)callers, SANDBOX_VARIABLE) : NULL;
    g_autoptr(GError) error = NULL;
    if (!done || !demand || g_ascii_strcasecmp(demand, "required") != 0 ||
        !(workspace->record->lacking & ABILITY_FILES)) {
        submit_start(workspace, done, data);
        return;
    }
    error_set(&error, ERROR_REFUSED, "%s has no boundary, and " SANDBOX_VARIABLE " is required",
              workspace->record->name);
    done(data, workspace, error);
}

void lifecycle_start_next(Workspace *workspace, OperationFunc done, void *data) {
    submit_start(workspace, done, data);
    g_queue_push_nth(&workspace->operations, g_queue_pop_tail(&workspace->operations), 1);
}

void lifecycle_restart(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {HALT,
                                 lifecycle_stop_elsewhere,
                                 lifecycle_mark_stopped,
                                 operation_make_plan,
                                 BUILD,
                                 mark_started,
                                 on_start_run,
                                 service_start,
                                 service_start_checks,
                                 expect_running,
                                 NULL};
    operation_submit(
        (Operation){workspace, steps, give_up, .done = done, .data = data, .halts = true});
}

void lifecycle_stop(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {HALT, lifecycle_stop_elsewhere, lifecycle_mark_stopped, NULL};
    operation_submit(
        (Operation){workspace, steps, give_up, .done = done, .data = data, .halts = true});
}

void lifecycle_remove(Workspace *workspace, OperationFunc done, void *data) {
    /* It is listed for as long as it holds its ports and volumes. */
    static const Step kept[] = {
        HALT, remove_elsewhere, retire_record, mark_removed, sync_retirement, delete_files, NULL};
    /* Its holder does not wait, so it leaves the listings first. */
    static const Step throwaway[] = {
        retire_record,    mark_removed,    HALT,         build_next_ahead,
        remove_elsewhere, sync_retirement, delete_files, NULL};
    const Step *steps = workspace->record->holder ? throwaway : kept;
    operation_submit(
        (Operation){workspace, steps, give_up, .done = done, .data = data, .halts = true});
}

void lifecycle_finish_removal(Workspace *workspace, OperationFunc done, void *data) {
    operation_submit(
        (Operation){workspace, discard, .done = done, .data = data, .finishes_removal = true});
}

void lifecycle_adopt(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {load_plan, start_gate, connect_keeper, RESUME, NULL};
    operation_submit((Operation){workspace, steps, clean_up, .done = done, .data = data});
}

/* Starting the workspace starts its service. */
static void hand_over_if_stopped(Operation *operation) {
    if (workspace_is_running(operation->workspace)) {
        operation_next(operation, NULL);
        return;
    }
    lifecycle_start_next(operation->workspace, operation->done, operation->data);
    operation->done = NULL;
    operation_end(operation);
}

void lifecycle_service_start(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {service_expect, hand_over_if_stopped, service_end_if_running,
                                 service_start,  service_start_checks, NULL};
    operation_submit((Operation){workspace, steps, .done = done, .data = data});
}

void lifecycle_service_restart(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {
        service_expect, hand_over_if_stopped, service_stop, service_mark_stopped,
        service_start,  service_start_checks, NULL};
    operation_submit((Operation){workspace, steps, .done = done, .data = data});
}

void lifecycle_service_stop(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {service_expect, service_stop, service_mark_stopped, NULL};
    operation_submit((Operation){workspace, steps, .done = done, .data = data});
}
