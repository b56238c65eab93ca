#include "daemon/engine/core/operation.h"

#include "common/base/error.h"
#include "common/spec/far.h"
#include "daemon/engine/core/announce.h"

static void begin(Operation *operation) {
    const Workspace *workspace = operation->workspace;
    /* The workspace is marked only once the operation that removes it is running. */
    if (workspace_is_removed(workspace) && !operation->finishes_removal) {
        error_set(&operation->error, ERROR_NOT_FOUND, "the workspace '%s' has been removed",
                  workspace->record->name);
        operation_end(operation);
        return;
    }
    if (workspace_is_unheard(workspace) && !operation->halts) {
        fail_unanswered(workspace, &operation->error);
        operation_end(operation);
        return;
    }
    operation->was_running = workspace_is_running(workspace);
    operation_next(operation, NULL);
}

void operation_submit(Operation operation) {
    GQueue *queue = &operation.workspace->operations;
    if (manager.environment) {
        g_clear_pointer(&operation.workspace->environment, g_variant_unref);
        operation.workspace->environment = g_variant_ref(manager.environment);
    }
    g_queue_push_tail(queue, g_memdup2(&operation, sizeof operation));
    if (queue->length == 1)
        begin(g_queue_peek_head(queue));
}

void operation_next(void *data, const GError *error) {
    static const Step nothing[] = {NULL};
    Operation *operation = data;
    if (error && !operation->error) {
        operation->error = g_error_copy(error);
        operation->steps = operation->recovery ? operation->recovery : nothing;
    }
    Step step = *operation->steps++;
    (step ? step : operation_end)(operation);
}

void operation_end(Operation *operation) {
    Workspace *workspace = operation->workspace;
    if (!workspace_is_removed(workspace))
        workspace_announce(workspace);
    if (operation->done)
        operation->done(operation->data, workspace, operation->error);
    g_queue_pop_head(&workspace->operations);
    g_clear_error(&operation->error);
    spec_free(operation->spec);
    plan_free(operation->plan);
    record_free(operation->old_record);
    g_clear_pointer(&operation->network, g_variant_unref);
    g_free(operation);

    if (workspace->operations.length > 0)
        begin(g_queue_peek_head(&workspace->operations));
    else if (workspace->state == WORKSPACE_REMOVED)
        workspace_free(workspace);
}

void operation_next_unless_missing(void *operation, const GError *error) {
    operation_next(operation, error_unless(error, ERROR_NOT_FOUND));
}

void operation_next_unless_existing(void *operation, const GError *error) {
    operation_next(operation, error_unless(error, ERROR_EXISTS));
}

void operation_save_record(Operation *operation) {
    record_save(operation->workspace->record, operation_next, operation);
}

void operation_restore_record(Operation *operation) {
    Workspace *workspace = operation->workspace;
    if (!operation->old_record) {
        operation_end(operation);
        return;
    }
    record_free(workspace->record);
    workspace->record = g_steal_pointer(&operation->old_record);
    error_add_hint(&operation->error, "The workspace keeps its old settings.");
    operation_save_record(operation);
}

void operation_sync_folder(Operation *operation) {
    record_sync_folder(operation->workspace->record->id, operation_next, operation);
}

static const Spec *spec_of(const Operation *operation) {
    return operation->spec ? operation->spec : operation->workspace->record->spec;
}

/* The user may have chosen another container engine since, as with docker context use. The
 * workspace would open empty there, and a remote one would be sent the project. */
static bool check_files_are_there(const Record *record, const Plan *plan, GError **error) {
    bool was_remote = record->lacking & ABILITY_MOUNTS;
    return was_remote != plan_can(plan, ABILITY_MOUNTS) ||
           fail(error, ERROR_REFUSED, "%s has its files on %s machine, but %s now leads to %s one",
                record->name, was_remote ? "another" : "this", plan->backend,
                was_remote ? "this" : "another") ||
           hint(error, "Set DOCKER_HOST, CONTAINER_HOST or the context as when you made it.");
}

static void on_account(void *data, GVariant *result, const GError *failure) {
    Operation *operation = data;
    const Record *record = operation->workspace->record;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) probe = g_steal_pointer(&operation->probe);
    g_autoptr(Account) owner = result ? account_from_variant(result) : NULL;
    if (owner)
        operation->plan = manager_plan(record->id, record->name, spec_of(operation), owner, probe,
                                       operation->workspace->environment, &error);
    if (operation->plan && !error)
        check_files_are_there(record, operation->plan, &error);
    operation_next(operation, failure ? failure : error);
}

static void on_probed(void *data, GVariant *probe, const GError *error) {
    Operation *operation = data;
    uid_t owner = operation->workspace->record->owner;
    g_autofree char *uid = g_strdup_printf("%u", owner);
    operation->probe = probe ? g_variant_ref(probe) : NULL;
    if (error)
        operation_next(operation, error);
    else
        manager.host->find_account(owner, uid, on_account, operation);
}

void operation_make_plan(Operation *operation) {
    const Record *record = operation->workspace->record;
    const char *present = spec_text(record->spec, KEY_BACKEND);
    const char *wanted = spec_text(spec_of(operation), KEY_BACKEND);
    g_autoptr(GError) error = NULL;
    if (!g_str_equal(present, wanted)) {
        error_set(&error, ERROR_REFUSED, "%s is on the back end %s, not %s", record->name, present,
                  wanted);
        error_add_hint(&error, "Add --backend %s, or remove it first.", present);
    } else if ((!operation->spec || far_check_made_here(record->id, record->name, &error)) &&
               far_check_unmoved(record->spec, spec_of(operation), &error)) {
        manager_probe(record->spec, record->id, on_probed, operation);
        return;
    }
    operation_next(operation, error);
}
