#include "daemon/engine/store/snapshots.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/base/variant.h"
#include "common/wire/archive-format.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/core/folder.h"

enum { SNAPSHOTS_MAX = 64 };

static const char *const portable_parts[] = {PORTABLE_PARTS, NULL};
static const char *const present_parts[] = {PRESENT_PARTS, NULL};

/* By a digest, since it shows in a unit's public properties. With no label, the folder of all. */
static char *path_of(const Record *record, const char *label) {
    g_autofree char *digest =
        label ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, label, -1) : NULL;
    return g_build_filename(WORKSPACES_DIR, record->id, "snapshots", digest, NULL);
}

static GPtrArray *list_paths(const Record *record) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *top = path_of(record, NULL);
    g_autoptr(GDir) folder = g_dir_open(top, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));)
        g_ptr_array_add(paths, g_build_filename(top, name, NULL));
    return paths;
}

static GVariant *load(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "record", NULL);
    return variant_load(path, G_VARIANT_TYPE_VARDICT, error);
}

static char *find(const Record *record, const char *label, GError **error) {
    g_autofree char *path = path_of(record, label);
    return access(path, F_OK) == 0 ||
                   fail(error, ERROR_NOT_FOUND, "%s has no snapshot '%s'", record->name, label) ||
                   hint(error, "cordon snapshots %s lists them.", record->name)
               ? g_steal_pointer(&path)
               : NULL;
}

Record *snapshot_load(const Record *workspace, const char *label, GError **error) {
    g_autofree char *path = find(workspace, label, error);
    g_autoptr(GVariant) dict = path ? load(path, error) : NULL;
    return dict ? record_from_variant(workspace->id, dict, error) : NULL;
}

void snapshots_delete_all(const Record *workspace) {
    g_autoptr(GPtrArray) paths = list_paths(workspace);
    FOR_EACH (char, path, paths) {
        g_autofree char *scratch = scratch_take(workspace->owner, path, NULL);
        scratch_delete(scratch, NULL, NULL);
    }
}

static const char *label_of(const Operation *operation) {
    return dict_string(((const Task *)operation->data)->arguments, "label");
}

static void copy(Operation *operation, const char *from, const char *const *parts) {
    Task *task = operation->data;
    uid_t owner = operation->workspace->record->owner;
    g_autoptr(GError) error = NULL;
    if (!task->scratch && !(task->scratch = scratch_new(owner, &error))) {
        operation_next(operation, error);
        return;
    }
    GVariantBuilder request = DICT_BUILDER;
    dict_add(&request, "action", "s", "copy");
    dict_add(&request, "parts", "^as", parts);
    worker_start((Work){task->job, "keep", owner, STORE_PROGRAM, from, task->scratch, parts},
                 &request, task_on_worker_done, operation);
}

static void copy_files(Operation *operation) {
    g_autofree char *files = files_path(operation->workspace->record->id);
    copy(operation, files, portable_parts);
}

static void copy_present_parts(Operation *operation) {
    g_autofree char *files = files_path(operation->workspace->record->id);
    copy(operation, files, present_parts);
}

static void copy_snapshot(Operation *operation) {
    g_autoptr(GError) error = NULL;
    g_autofree char *path = find(operation->workspace->record, label_of(operation), &error);
    if (path)
        copy(operation, path, portable_parts);
    else
        operation_next(operation, error);
}

static const Step thaw[] = {task_thaw, NULL};

/* Taking one */

static void check_label(Operation *operation) {
    const Record *record = operation->workspace->record;
    g_autofree char *taken = find(record, label_of(operation), NULL);
    g_autoptr(GPtrArray) paths = list_paths(record);
    g_autoptr(GError) error = NULL;
    if (taken)
        error_set(&error, ERROR_EXISTS, "%s already has a snapshot '%s'", record->name,
                  label_of(operation));
    else if (paths->len >= SNAPSHOTS_MAX)
        error_set(&error, ERROR_LIMIT_EXCEEDED, "%s already has %d snapshots", record->name,
                  SNAPSHOTS_MAX);
    error_add_hint(&error, "To remove one: cordon snapshots %s --rm LABEL", record->name);
    operation_next(operation, error);
}

static void commit_snapshot(Operation *operation) {
    const Task *task = operation->data;
    const Record *record = operation->workspace->record;
    g_autofree char *path = path_of(record, label_of(operation));
    g_autoptr(GError) error = NULL;
    if (record_save_in(record, task->scratch, label_of(operation), &error))
        scratch_commit(task->scratch, path, &error);
    operation_next(operation, error);
}

static int submit(sd_bus_message *message, Workspace *workspace, const char *kind,
                  const char *argument, const Step *steps) {
    g_autoptr(GError) error = NULL;
    const char *text = "";
    sd_bus_message_read(message, "s", &text);
    Task *task = NULL;
    if (!(g_str_equal(argument, "label") ? name_check("snapshot", text, &error)
                                         : path_check_absolute(text, &error)) ||
        !options_read_none(message, &error) ||
        !(task = task_new(workspace->record->owner, kind,
                          g_variant_new_parsed("{%s: <%s>}", argument, text), &error)))
        return message_fail(message, error);
    return message_return(message, task_submit(task, workspace, steps, thaw));
}

int method_snapshot(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    static const Step steps[] = {check_label, task_freeze,     copy_files,
                                 task_thaw,   commit_snapshot, NULL};
    return submit(message, workspace, "snapshot", "label", steps);
}

static void retire_snapshot(Operation *operation) {
    const Record *record = operation->workspace->record;
    g_autoptr(GError) error = NULL;
    g_autofree char *path = find(record, label_of(operation), &error);
    ((Task *)operation->data)->scratch = path ? scratch_take(record->owner, path, &error) : NULL;
    operation_next(operation, error);
}

int method_remove_snapshot(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    static const Step steps[] = {retire_snapshot, NULL};
    return submit(message, workspace, "remove", "label", steps);
}

int method_list_snapshots(sd_bus_message *message, void *data, sd_bus_error *unused) {
    const Workspace *workspace = data;
    g_autoptr(GError) error = NULL;
    if (!options_read_none(message, &error))
        return message_fail(message, error);
    g_autoptr(GPtrArray) paths = list_paths(workspace->record);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH (char, path, paths) {
        g_autoptr(GVariant) dict = load(path, NULL);
        if (dict)
            g_variant_builder_add_parsed(&rows, "{'label': <%s>, 'time': <%t>}",
                                         dict_string(dict, "label"),
                                         (guint64)dict_number(dict, "time"));
    }
    return message_return(message, g_variant_new("(aa{sv})", &rows));
}

/* Going back, and making a new workspace */

static Record *record_for(const Task *task, const Plan *plan, Spec *spec) {
    Record *record = record_new(plan, spec);
    record->setup = SETUP_NONE;
    if (task->origin)
        record_copy_setup(record, task->origin);
    record_mark_interrupted(record, "its files were copied meanwhile");
    return record;
}

static void swap_files(Operation *operation) {
    const Task *task = operation->data;
    Workspace *workspace = operation->workspace;
    g_autoptr(Record) record = record_for(task, operation->plan, g_steal_pointer(&operation->spec));
    g_autofree char *files = files_path(record->id);
    g_autoptr(GError) error = NULL;
    record->holder = g_strdup(workspace->record->holder);
    if (record_save_in(record, task->scratch, "", &error) &&
        (renameat2(AT_FDCWD, task->scratch, AT_FDCWD, files, RENAME_EXCHANGE) == 0 ||
         fail_errno(&error, "cannot replace %s", files))) {
        record_free(workspace->record);
        workspace->record = g_steal_pointer(&record);
        record_take_from_files(workspace->record->id, &error);
        event_log(EVENT_CONFIGURED, workspace_subject(workspace), NULL, "was rolled back to %s",
                  label_of(operation));
    }
    operation_next(operation, error);
}

GVariant *snapshots_roll_back(Task *task, Workspace *workspace) {
    static const Step steps[] = {operation_make_plan, copy_snapshot, TASK_HALT,
                                 copy_present_parts,  swap_files,    NULL};
    return task_submit(task, workspace, steps, NULL);
}

/* It is left stopped, since its ports may still be its origin's. */
static bool add_workspace(Task *task, Spec *spec, GError **error) {
    g_autoptr(Record) record = record_for(task, task->plan, spec);
    g_autofree char *files = files_path(record->id);
    if (!manager_check_room(task->plan, error) ||
        !record_save_in(record, task->scratch, "", error) ||
        !scratch_commit(task->scratch, files, error))
        return false;
    Workspace *workspace = workspace_new(g_steal_pointer(&record));
    event_log(EVENT_CREATED, workspace_subject(workspace), NULL, "created");
    workspace_announce_added(workspace);
    return record_take_from_files(workspace->record->id, error) && sync_path(WORKSPACES_DIR, error);
}

static void commit_duplicate(Operation *operation) {
    g_autoptr(GError) error = NULL;
    add_workspace(operation->data, g_steal_pointer(&operation->spec), &error);
    operation_next(operation, error);
}

GVariant *snapshots_duplicate(Task *task, Workspace *workspace) {
    static const Step steps[] = {task_freeze, copy_files, task_thaw, commit_duplicate, NULL};
    return task_submit(task, workspace, steps, thaw);
}

/* Archives */

static void write_archive(Operation *operation) {
    const Task *task = operation->data;
    const Record *record = operation->workspace->record;
    g_autofree char *files = files_path(record->id);
    GVariantBuilder request = DICT_BUILDER;
    dict_add(&request, "action", "s", "export");
    dict_add(&request, "path", "s", dict_string(task->arguments, "path"));
    dict_put(&request, "spec", spec_to_variant(record->spec));
    worker_start(
        (Work){task->job, "keep", record->owner, STORE_PROGRAM, files, .writes_host = true},
        &request, task_on_worker_done, operation);
}

int method_export(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    static const Step steps[] = {task_freeze, write_archive, task_thaw, NULL};
    return submit(message, workspace, "export", "path", steps);
}

static void on_unpacked(void *data, GVariant *result, const GError *failure) {
    Task *task = data;
    g_autoptr(GError) error = NULL;
    if (!failure)
        add_workspace(task, g_steal_pointer(&task->spec), &error);
    task_end(task, failure ? failure : error);
}

GVariant *snapshots_import(Task *task) {
    GVariant *reply = g_variant_new("(o)", task->job->path);
    g_autoptr(GError) error = NULL;
    g_auto(GVariantBuilder) request = DICT_BUILDER;
    dict_add(&request, "action", "s", "import");
    dict_add(&request, "path", "s", dict_string(task->arguments, "path"));
    if ((task->scratch = scratch_new(task->job->owner, &error)))
        worker_start((Work){task->job, "keep", task->job->owner, STORE_PROGRAM, NULL, task->scratch,
                            portable_parts},
                     &request, on_unpacked, task);
    else
        task_end(task, error);
    return reply;
}
