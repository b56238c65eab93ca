#include "daemon/operation.h"

#include "common/error.h"

static void begin(Operation *operation) {
    const Workspace *workspace = operation->workspace;
    /* The workspace is marked only once the operation that removes it is running. */
    if (workspace->removed) {
        error_set(&operation->error, ERROR_NOT_FOUND, "the workspace '%s' has been removed",
                  workspace->record->name);
        operation_end(operation);
        return;
    }
    operation->was_running = workspace->status != NULL;
    operation_next(operation, NULL);
}

void operation_submit(Operation operation) {
    GQueue *queue = &operation.workspace->operations;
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
    if (!workspace->removed)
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
    else if (workspace->removed)
        workspace_free(workspace);
}
