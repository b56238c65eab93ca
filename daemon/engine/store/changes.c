#include "daemon/engine/store/changes.h"

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/wire/archive-format.h"
#include "common/wire/options.h"
#include "common/wire/worker-messages.h"
#include "daemon/engine/store/task.h"

static void run_worker(Operation *operation) {
    const Task *task = operation->data;
    const Record *record = operation->workspace->record;
    g_autofree char *files = files_path(record->id);
    g_autofree char *undo = g_build_filename(files, UNDO_PART, NULL);
    static const char *const new_parts[] = {UNDO_PART, NULL};
    bool needs_part = g_str_equal(task->job->kind, CHANGES_APPLY) && access(undo, F_OK) < 0;
    g_auto(DiffOptions) diff = diff_options_read(task->options);
    g_auto(ApplyOptions) apply = apply_options_read(task->options);
    ReviewRequest request = {
        .action = task->job->kind,
        .paths = apply.paths,
        .stat = diff.stat,
        .output = diff.output,
        .force = apply.force,
        .undo = apply.undo,
        .workspace = record->name,
        .project = spec_text(record->spec, KEY_PROJECT),
        .boundary = record->boundary,
    };
    manager.host->start_worker((Work){task->job, "own", record->owner, REVIEW_PROGRAM, NULL, files,
                                      needs_part ? new_parts : NULL, .writes_host = true},
                               review_request_pack(&request), task_on_worker_done, operation);
}

static void keep_undo(Operation *operation) {
    const Task *task = operation->data;
    const Record *record = operation->workspace->record;
    g_auto(ApplyOptions) apply = apply_options_read(task->options);
    if (!apply.keep_undo) {
        operation_next(operation, NULL);
        return;
    }
    g_autofree char *files = files_path(record->id);
    g_autofree char *store = held_store_path(record->owner);
    ReviewRequest request = {.action = REVIEW_KEEP_UNDO,
                             .project = spec_text(record->spec, KEY_PROJECT)};
    manager.host->start_worker(
        (Work){task->job, "own", record->owner, REVIEW_PROGRAM, files, store},
        review_request_pack(&request), task_on_worker_done, operation);
}

/* Changes stay when the mode is left, so it is the layer that counts. */
static void expect_layer(Operation *operation) {
    const Record *record = operation->workspace->record;
    g_autofree char *files = files_path(record->id);
    g_autofree char *layer = g_build_filename(files, REVIEW_PART, NULL);
    g_autoptr(GError) error = NULL;
    if (!spec_has(record->spec, KEY_PROJECT) ||
        g_str_equal(record->owner_name, ROOT_PROJECT_USER) || access(layer, F_OK) < 0) {
        error_set(&error, ERROR_NOT_SUPPORTED, "%s has not run in review mode", record->name);
        error_add_hint(
            &error, "Set sandbox.filesystem: review, and its changes to the project wait for you.");
    }
    operation_next(operation, error);
}

Job *changes_review(Workspace *workspace, const char *action, GVariant *options, GError **error) {
    static const Step reading[] = {expect_layer, run_worker, NULL};
    static const Step changing[] = {expect_layer, TASK_HALT, run_worker, keep_undo, NULL};
    Task *task = task_new(workspace->record->owner, action, error);
    if (!task)
        return NULL;
    task->options = g_variant_ref(options);
    return task_submit(task, workspace, g_str_equal(action, CHANGES_DIFF) ? reading : changing,
                       NULL);
}

static void on_held_done(void *task, GVariant *result, const GError *error) {
    task_end(task, error);
}

Job *changes_held(uid_t owner, const char *action, GVariant *options, GError **error) {
    g_autofree char *store = held_store_path(owner);
    if (access(store, F_OK) < 0) {
        error_set(error, ERROR_NOT_FOUND, "no change is held");
        return NULL;
    }
    Task *task = task_new(owner, action, error);
    if (!task)
        return NULL;
    Job *job = task->job;
    g_auto(DiffOptions) diff = diff_options_read(options);
    g_auto(ApplyHeldOptions) apply = apply_held_options_read(options);
    HeldRequest request = {
        .action = action,
        .paths = apply.paths,
        .stat = diff.stat,
        .output = diff.output,
        .force = apply.force,
        .undo = apply.undo,
        .shown = apply.shown,
    };
    manager.host->start_worker(
        (Work){job, "user", owner, LIBEXEC_DIR "/cordon-held", NULL, store, .writes_host = true},
        held_request_pack(&request), on_held_done, task);
    return job;
}
