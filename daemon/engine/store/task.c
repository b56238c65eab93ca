#include "daemon/engine/store/task.h"

#include "common/base/error.h"
#include "common/base/variant.h"
#include "daemon/engine/core/folder.h"

Task *task_new(uid_t owner, const char *kind, GVariant *arguments, GError **error) {
    g_autoptr(GVariant) owned = g_variant_ref_sink(arguments);
    Job *job = worker_job_new(owner, kind, error);
    return job ? g_memdup2(&(Task){job, g_variant_ref(owned)}, sizeof(Task)) : NULL;
}

static void on_scratch_deleted(void *data, const GError *error) {
    g_autofree Task *task = data;
    job_finish(task->job, task->error ? task->error : error);
    g_variant_unref(task->arguments);
    g_free(task->scratch);
    g_clear_error(&task->error);
    spec_free(task->spec);
    plan_free(task->plan);
    record_free(task->origin);
}

void task_end(Task *task, const GError *error) {
    if (error && !task->error)
        task->error = g_error_copy(error);
    task->job->cancel = NULL;
    scratch_delete(task->scratch, on_scratch_deleted, task);
}

static void on_operation_over(void *data, Workspace *workspace, const GError *error) {
    Task *task = data;
    if (!task->restarts) {
        task_end(task, error);
        return;
    }
    task->restarts = false;
    task->error = error ? g_error_copy(error) : NULL;
    lifecycle_start_next(workspace, on_operation_over, task);
}

GVariant *task_submit(Task *task, Workspace *workspace, const Step *steps, const Step *recovery) {
    GVariant *reply = g_variant_new("(o)", task->job->path);
    operation_submit((Operation){workspace, steps, recovery, .done = on_operation_over,
                                 .data = task, .spec = g_steal_pointer(&task->spec)});
    return reply;
}

void task_on_worker_done(void *operation, GVariant *result, const GError *error) {
    operation_next(operation, error);
}

static void set_frozen(Operation *operation, bool frozen) {
    Workspace *workspace = operation->workspace;
    bool changes = workspace->status && workspace->is_frozen != frozen;
    g_autoptr(GError) error = NULL;
    if (changes && !dict_bool(workspace->status, "can-freeze"))
        error_set(&error, ERROR_NOT_SUPPORTED,
                  "an older Cordon started this workspace; restart it");
    workspace->is_frozen = changes && frozen && !error;
    g_auto(GVariantBuilder) body = DICT_BUILDER;
    dict_add(&body, "frozen", "b", frozen);
    if (changes && !error)
        workspace_ask(workspace, "freeze", &body, operation_next, operation);
    else
        operation_next(operation, error);
}

void task_freeze(Operation *operation) {
    set_frozen(operation, true);
}

void task_thaw(Operation *operation) {
    set_frozen(operation, false);
}

void task_note_restart(Operation *operation) {
    ((Task *)operation->data)->restarts = operation->workspace->status != NULL;
    operation_next(operation, NULL);
}
