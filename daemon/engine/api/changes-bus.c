#include "daemon/engine/api/changes-bus.h"

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/variant.h"
#include "common/wire/archive-format.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/store/task.h"

static void run_worker(Operation *operation) {
    const Task *task = operation->data;
    const Record *record = operation->workspace->record;
    g_autofree char *files = files_path(record->id);
    g_autofree char *undo = g_build_filename(files, UNDO_PART, NULL);
    static const char *const new_parts[] = {UNDO_PART, NULL};
    bool needs_part = g_str_equal(task->job->kind, "apply") && access(undo, F_OK) < 0;
    GVariantBuilder request = DICT_BUILDER;
    FOR_EACH_CHILD (argument, task->arguments)
        g_variant_builder_add_value(&request, argument);
    dict_add(&request, "action", "s", task->job->kind);
    dict_add(&request, "workspace", "s", record->name);
    dict_add(&request, "project", "s", spec_text(record->spec, KEY_PROJECT));
    dict_put(&request, "boundary", record->boundary);
    worker_start((Work){task->job, "own", record->owner, REVIEW_PROGRAM, NULL, files,
                        needs_part ? new_parts : NULL, .writes_host = true},
                 &request, task_on_worker_done, operation);
}

static void keep_undo(Operation *operation) {
    const Task *task = operation->data;
    const Record *record = operation->workspace->record;
    if (!dict_bool(task->arguments, "keep-undo")) {
        operation_next(operation, NULL);
        return;
    }
    g_autofree char *files = files_path(record->id);
    g_autofree char *store = held_store_path(record->owner);
    GVariantBuilder request = DICT_BUILDER;
    dict_add(&request, "action", "s", "keep-undo");
    dict_add(&request, "project", "s", spec_text(record->spec, KEY_PROJECT));
    worker_start((Work){task->job, "own", record->owner, REVIEW_PROGRAM, files, store}, &request,
                 task_on_worker_done, operation);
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

static bool check_undo(GVariant *options, GError **error) {
    g_autofree const char **paths = dict_strings(options, "paths");
    return !dict_bool(options, "undo") || (!paths[0] && !dict_bool(options, "force")) ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "undo takes back the whole of the last apply, so it takes no paths and no force");
}

int method_review(sd_bus_message *message, void *data, sd_bus_error *unused) {
    static const Step reading[] = {expect_layer, run_worker, NULL};
    static const Step changing[] = {expect_layer, TASK_HALT, run_worker, keep_undo, NULL};
#define PATHS                                                                                      \
    { .name = "paths", .kind = KIND_PATHS, .maximum = 4096 }
    static const Key for_diff[] = {
        {.name = "stat", .kind = KIND_SWITCH}, {.name = "output", .kind = KIND_TEXT}, {0}};
    static const Key for_apply[] = {PATHS,
                                    {.name = "force", .kind = KIND_SWITCH},
                                    {.name = "undo", .kind = KIND_SWITCH},
                                    {.name = "keep-undo", .kind = KIND_SWITCH},
                                    {0}};
    static const Key for_discard[] = {PATHS, {0}};
    Workspace *workspace = data;
    g_autofree char *member = g_ascii_strdown(sd_bus_message_get_member(message), -1);
    bool is_diff = g_str_equal(member, "diff");
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) options = options_read(message,
                                               is_diff                        ? for_diff
                                               : g_str_equal(member, "apply") ? for_apply
                                                                              : for_discard,
                                               &error);
    Task *task = options && check_undo(options, &error)
                     ? task_new(workspace->record->owner, g_intern_string(member), options, &error)
                     : NULL;
    return task ? message_return(message,
                                 task_submit(task, workspace, is_diff ? reading : changing, NULL))
                : message_fail(message, error);
}
