#include "daemon/engine/store/images.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/plan/image.h"
#include "common/wire/worker-messages.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/store/task.h"

enum { VARIABLES_MAX = 256, VARIABLE_BYTES_MAX = 8192 };

typedef struct {
    char *name;
    char *source;
    Task *task;
    char *fetched; /* scratch */
} Import;

static void finish(Import *import, const GError *error) {
    scratch_delete(import->fetched, NULL, NULL);
    task_end(import->task, error);
    g_free(import->name);
    g_free(import->source);
    g_free(import->fetched);
    g_free(import);
}

static bool commit(const Import *import, GVariant *result, GError **error) {
    g_auto(UnpackedImage) unpacked = unpacked_image_read(result);
    const char *const *variables = unpacked.environment;
    for (size_t i = 0; variables[i]; i++)
        if (i >= VARIABLES_MAX || strlen(variables[i]) > VARIABLE_BYTES_MAX ||
            !text_is_valid(variables[i]))
            return fail(error, ERROR_LIMIT_EXCEEDED,
                        "the image has over %d variables, or one over %d bytes", VARIABLES_MAX,
                        VARIABLE_BYTES_MAX);
    g_autofree char *record = g_build_filename(import->task->scratch, "record", NULL);
    g_autofree char *path = image_path(import->name, NULL);
    ImageRecord stored = {.version = IMAGE_VERSION,
                          .source = import->source,
                          .size = unpacked.size,
                          .time = g_get_real_time(),
                          .environment = variables};
    return variant_save(record, image_record_pack(&stored), true, error) &&
           scratch_commit(import->task->scratch, path, error);
}

static void on_unpacked(void *import, GVariant *result, const GError *failure) {
    g_autoptr(GError) error = NULL;
    if (!failure)
        commit(import, result, &error);
    finish(import, failure ? failure : error);
}

static void on_fetched(void *data, GVariant *result, const GError *failure) {
    Import *import = data;
    Task *task = import->task;
    g_autoptr(GError) error = NULL;
    StoreRequest request = {.action = STORE_UNPACK_IMAGE};
    if (failure || !(task->scratch = scratch_new(NOBODY, &error)))
        finish(import, failure ? failure : error);
    else
        manager.host->start_worker((Work){task->job, "image", NOBODY, STORE_PROGRAM,
                                          import->fetched, task->scratch, ARGV(IMAGE_PART)},
                                   store_request_pack(&request), on_unpacked, import);
}

static bool exists(const char *name) {
    g_autofree char *path = image_path(name, NULL);
    return access(path, F_OK) == 0;
}

/* Its source is read as the caller, and then unpacked as the image's own root. */
Job *image_import(uid_t caller, const char *name, const char *source, GError **error) {
    if (exists(name) || g_str_equal(name, HOST_IMAGE)) {
        error_set(error, ERROR_EXISTS, "there already is an image '%s'", name);
        return NULL;
    }
    Task *task = task_new(caller, "import-image", error);
    if (!task)
        return NULL;
    Job *job = task->job;
    Import *import = g_memdup2(&(Import){g_strdup(name), g_strdup(source), task}, sizeof(Import));
    g_autoptr(GError) failure = NULL;
    StoreRequest request = {.action = STORE_FETCH_IMAGE, .source = source};
    if ((import->fetched = scratch_new(caller, &failure)))
        manager.host->start_worker(
            (Work){job, "user", caller, STORE_PROGRAM, NULL, import->fetched, ARGV(IMAGE_PART)},
            store_request_pack(&request), on_fetched, import);
    else
        finish(import, failure);
    return job;
}

static bool uses(const Workspace *workspace, const char *name) {
    g_auto(Boundary) boundary = boundary_read(workspace->record->boundary);
    return g_str_equal(boundary.image, name) ||
           (workspace->plan && g_str_equal(workspace->plan->image, name)) ||
           (manager.policy &&
            g_str_equal(image_name_of(workspace->record->spec, manager.policy), name));
}

static bool check_removal(const char *name, GError **error) {
    if (!exists(name) || g_str_equal(name, HOST_IMAGE))
        return fail(error, ERROR_NOT_FOUND, "there is no imported image '%s'", name);
    g_autoptr(GPtrArray) all = manager_list(0);
    FOR_EACH (Workspace, workspace, all)
        if (uses(workspace, name))
            return fail(error, ERROR_REFUSED, "the image %s is in use by %s/%s", name,
                        workspace->record->owner_name, workspace->record->name) ||
                   hint(error,
                        "Remove each such workspace, or give it another image and restart it.");
    return true;
}

Job *image_remove(uid_t caller, const char *name, GError **error) {
    Task *task = check_removal(name, error) ? task_new(caller, "remove", error) : NULL;
    if (!task)
        return NULL;
    Job *job = task->job;
    g_autofree char *path = image_path(name, NULL);
    g_autoptr(GError) failure = NULL;
    task->scratch = scratch_take(NOBODY, path, &failure);
    task_end(task, failure);
    return job;
}
