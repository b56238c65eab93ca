#include "daemon/engine/store/images.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/image.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/store/task.h"
#include "daemon/system/polkit.h"

#define ACTION_MANAGE_IMAGES "org.cordon.manage-images"
enum { VARIABLES_MAX = 256, VARIABLE_BYTES_MAX = 8192 };

typedef struct {
    Call *call;
    char *name;
    char *source; /* NULL for a removal */
    Task *task;
    char *fetched; /* scratch */
} Change;

static void change_free(Change *change) {
    g_free(change->name);
    g_free(change->source);
    g_free(change->fetched);
    g_free(change);
}

static void finish(Change *change, const GError *error) {
    scratch_delete(change->fetched, NULL, NULL);
    task_end(change->task, error);
    change_free(change);
}

static bool commit(const Change *change, GVariant *result, GError **error) {
    g_autofree const char **variables = dict_strings(result, "environment");
    for (size_t i = 0; variables[i]; i++)
        if (i >= VARIABLES_MAX || strlen(variables[i]) > VARIABLE_BYTES_MAX ||
            !text_is_valid(variables[i]))
            return fail(error, ERROR_LIMIT_EXCEEDED,
                        "the image has over %d variables, or one over %d bytes", VARIABLES_MAX,
                        VARIABLE_BYTES_MAX);
    g_autofree char *record = g_build_filename(change->task->scratch, "record", NULL);
    g_autofree char *path = image_path(change->name, NULL);
    return variant_save(record,
                        g_variant_new_parsed("{'version': <%u>, 'source': <%s>, 'size': <%t>, "
                                             "'time': <%t>, 'environment': <%^as>}",
                                             IMAGE_VERSION, change->source,
                                             (guint64)dict_number(result, "size"),
                                             (guint64)g_get_real_time(), variables),
                        true, error) &&
           scratch_commit(change->task->scratch, path, error);
}

static void on_unpacked(void *change, GVariant *result, const GError *failure) {
    g_autoptr(GError) error = NULL;
    if (!failure)
        commit(change, result, &error);
    finish(change, failure ? failure : error);
}

static void on_fetched(void *data, GVariant *result, const GError *failure) {
    Change *change = data;
    Task *task = change->task;
    g_autoptr(GError) error = NULL;
    g_auto(GVariantBuilder) request = DICT_BUILDER;
    dict_add(&request, "action", "s", "unpack-image");
    if (failure || !(task->scratch = scratch_new(NOBODY, &error)))
        finish(change, failure ? failure : error);
    else
        worker_start((Work){task->job, "image", NOBODY, STORE_PROGRAM, change->fetched,
                            task->scratch, ARGV(IMAGE_PART)},
                     &request, on_unpacked, change);
}

/* Its source is read as the caller, and then unpacked as the image's own root. */
static void import(Change *change) {
    uid_t caller = change->task->job->owner;
    g_autoptr(GError) error = NULL;
    g_auto(GVariantBuilder) request = DICT_BUILDER;
    dict_add(&request, "action", "s", "fetch-image");
    dict_add(&request, "source", "s", change->source);
    if ((change->fetched = scratch_new(caller, &error)))
        worker_start((Work){change->task->job, "user", caller, STORE_PROGRAM, NULL, change->fetched,
                            ARGV(IMAGE_PART)},
                     &request, on_fetched, change);
    else
        finish(change, error);
}

static bool uses(const Workspace *workspace, const char *name) {
    return g_str_equal(dict_string(workspace->record->boundary, "image"), name) ||
           (workspace->plan && g_str_equal(workspace->plan->image, name)) ||
           (manager.policy &&
            g_str_equal(image_name_of(workspace->record->spec, manager.policy), name));
}

static bool check_change(const Change *change, GError **error) {
    g_autofree char *path = image_path(change->name, NULL);
    bool exists = access(path, F_OK) == 0 || g_str_equal(change->name, HOST_IMAGE);
    if (change->source)
        return !exists || fail(error, ERROR_EXISTS, "there already is an image '%s'", change->name);
    if (!exists || g_str_equal(change->name, HOST_IMAGE))
        return fail(error, ERROR_NOT_FOUND, "there is no imported image '%s'", change->name);
    g_autoptr(GPtrArray) all = manager_list(0);
    FOR_EACH (Workspace, workspace, all)
        if (uses(workspace, change->name))
            return fail(error, ERROR_REFUSED, "the image %s is in use by %s/%s", change->name,
                        workspace->record->owner_name, workspace->record->name) ||
                   hint(error,
                        "Remove each such workspace, or give it another image and restart it.");
    return true;
}

static void on_verdict(void *data, const GError *denial) {
    Change *change = data;
    g_autoptr(GError) error = NULL;
    if (denial || !check_change(change, &error) ||
        !(change->task = task_new(change->call->caller, change->source ? "import-image" : "remove",
                                  g_variant_new("a{sv}", NULL), &error))) {
        call_fail(change->call, denial ? denial : error);
        change_free(change);
        return;
    }
    call_return(change->call, g_variant_new("(o)", change->task->job->path));
    if (change->source) {
        import(change);
        return;
    }
    g_autofree char *path = image_path(change->name, NULL);
    change->task->scratch = scratch_take(NOBODY, path, &error);
    finish(change, error);
}

static int submit(sd_bus_message *message, bool has_source) {
    g_autoptr(GError) error = NULL;
    const char *name = "";
    const char *source = NULL;
    Call *call = NULL;
    sd_bus_message_read(message, has_source ? "ss" : "s", &name, &source);
    if (source && strlen(source) >= PATH_MAX)
        error_set(&error, ERROR_LIMIT_EXCEEDED, "the source is longer than %d bytes", PATH_MAX - 1);
    if (error || !name_check("image", name, &error) || !options_read_none(message, &error) ||
        !(call = call_hold(message, &error)))
        return message_fail(message, error);
    polkit_check(call, ARGV(ACTION_MANAGE_IMAGES), on_verdict,
                 g_memdup2(&(Change){call, g_strdup(name), g_strdup(source)}, sizeof(Change)));
    return 1;
}

int method_import_image(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return submit(message, true);
}

int method_remove_image(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return submit(message, false);
}

int method_list_images(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const Policy *policy = options_read_none(message, &error) ? manager_policy(&error) : NULL;
    if (!policy)
        return message_fail(message, error);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH_CHILD (entry, policy->images) {
        const char *name = NULL;
        g_autoptr(GVariant) record = NULL;
        g_variant_get(entry, "{&sv}", &name, &record);
        g_variant_builder_add_parsed(
            &rows, "{'name': <%s>, 'size': <%t>, 'time': <%t>, 'allowed': <%b>}", name,
            (guint64)dict_number(record, "size"), (guint64)dict_number(record, "time"),
            image_is_allowed(policy, name));
    }
    return message_return(message, g_variant_new("(aa{sv})", &rows));
}
