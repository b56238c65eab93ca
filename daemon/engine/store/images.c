#include "daemon/engine/store/images.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/process.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/plan/boundary.h"
#include "common/plan/image.h"
#include "common/spec/net-rule.h"
#include "common/wire/worker-messages.h"
#include "daemon/engine/core/disk.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/store/task.h"

enum { VARIABLES_MAX = 256, VARIABLE_BYTES_MAX = 8192, OWN_VARIABLES_BYTES_MAX = 65536 };

typedef struct {
    uid_t owner;
    char *name;
    char *source;
    guint64 room; /* in bytes; 0 for no limit */
    Task *task;
    char *fetched; /* scratch */
    guint64 size;  /* once it is unpacked */
} Import;

static void finish(void *data, const GError *error) {
    Import *import = data;
    scratch_delete(import->fetched, NULL, NULL);
    task_end(import->task, error);
    g_free(import->name);
    g_free(import->source);
    g_free(import->fetched);
    g_free(import);
}

static bool exists(uid_t owner, const char *name) {
    g_autofree char *path = image_path(owner, name, NULL);
    return access(path, F_OK) == 0;
}

/* An image's files are not its owner's on the disk, so no quota there would count them. */
static bool check_ceilings(const Policy *policy, guint64 *room, GError **error) {
    guint64 count = 0;
    guint64 taken = 0;
    FOR_EACH_CHILD (entry, policy->images) {
        g_autoptr(GVariant) stored = NULL;
        g_variant_get(entry, "{&sv}", NULL, &stored);
        g_auto(ImageRecord) record = image_record_read(stored);
        count += record.owner != 0;
        taken += record.owner ? record.size : 0;
    }
    *room = policy->user_image_space - MIN(taken, policy->user_image_space);
    g_autofree char *size = format_bytes(taken);
    return (*room > 0 && count < policy->user_images) ||
           fail(error, ERROR_LIMIT_EXCEEDED,
                "your own images are at the ceiling for a user: there are %" G_GUINT64_FORMAT
                ", with %s",
                count, size) ||
           hint(error, IMAGE_CEILING_ADVICE);
}

/* `room` gets the most bytes that the image may take; it is left alone for a shared one. */
static bool check_place(uid_t owner, const char *name, guint64 *room, GError **error) {
    const Policy *policy = manager_policy_for(owner, error);
    if (!policy)
        return false;
    if (exists(owner, name) || exists(0, name) || g_str_equal(name, HOST_IMAGE))
        return fail(error, ERROR_EXISTS, "there already is an image '%s'", name);
    if (owner && policy->allowed_images)
        return fail(error, ERROR_REFUSED,
                    "this machine allows only the images in allowed-images") ||
               hint(error, "An administrator can import it, and add it there in " POLICY_FILE ".");
    return !owner || check_ceilings(policy, room, error);
}

/* The daemon reads them at each call, so one user's must not hold up the others. */
static bool check_variables(const char *const *variables, uid_t owner, GError **error) {
    size_t total = 0;
    for (size_t i = 0; variables[i]; i++) {
        if (i >= VARIABLES_MAX || strlen(variables[i]) > VARIABLE_BYTES_MAX ||
            !text_is_valid(variables[i]))
            return fail(error, ERROR_LIMIT_EXCEEDED,
                        "the image has over %d variables, or one over %d bytes", VARIABLES_MAX,
                        VARIABLE_BYTES_MAX);
        total += strlen(variables[i]);
    }
    return !owner || total <= OWN_VARIABLES_BYTES_MAX ||
           fail(error, ERROR_LIMIT_EXCEEDED, "the image's variables have over %d bytes in all",
                OWN_VARIABLES_BYTES_MAX);
}

/* What takes its place is no JSON, so whoever needs the label is told that it is missing. */
static const char *bounded_label(const char *label) {
    enum { LABEL_BYTES_MAX = 65536 };
    return strlen(label) <= LABEL_BYTES_MAX && text_is_valid(label) ? label : "left out";
}

/* Other imports may have ended since this one began, so its place is checked again. */
static void commit(void *data, const GError *failure) {
    Import *import = data;
    g_autofree char *path = image_path(import->owner, import->name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autoptr(GError) error = NULL;
    guint64 room = 0;
    if (!failure && check_place(import->owner, import->name, &room, &error) &&
        image_check_size(import->size, room, &error) &&
        scratch_commit(import->task->scratch, path, &error))
        disk_sync(parent, finish, import);
    else
        finish(import, failure ? failure : error);
}

static void on_unpacked(void *data, GVariant *result, const GError *failure) {
    Import *import = data;
    g_auto(UnpackedImage) unpacked = unpacked_image_read(result);
    g_autoptr(GError) error = NULL;
    if (failure || !check_variables(unpacked.environment, import->owner, &error)) {
        finish(import, failure ? failure : error);
        return;
    }
    g_autofree char *record = g_build_filename(import->task->scratch, "record", NULL);
    ImageRecord stored = {.version = IMAGE_VERSION,
                          .owner = import->owner,
                          .source = import->source,
                          .size = unpacked.size,
                          .time = g_get_real_time(),
                          .devcontainer_metadata = bounded_label(unpacked.devcontainer_metadata),
                          .environment = unpacked.environment};
    import->size = unpacked.size;
    disk_save(record, image_record_pack(&stored), commit, import);
}

static void on_fetched(void *data, GVariant *result, const GError *failure) {
    Import *import = data;
    Task *task = import->task;
    g_autoptr(GError) error = NULL;
    StoreRequest request = {.action = STORE_UNPACK_IMAGE, .room = import->room};
    if (failure || !(task->scratch = scratch_new(NOBODY, &error)))
        finish(import, failure ? failure : error);
    else
        manager.host->start_worker((Work){task->job, "image", NOBODY, STORE_PROGRAM,
                                          import->fetched, task->scratch, ARGV(IMAGE_PART)},
                                   store_request_pack(&request), on_unpacked, import);
}

/* With the password, if there is one. */
static char *proxy_url(const NetworkPolicy *network) {
    g_auto(GStrv) login = network->proxy_login ? g_strsplit(network->proxy_login, ":", 2) : NULL;
    g_autofree char *name = login ? g_uri_escape_string(login[0], NULL, false) : NULL;
    g_autofree char *password = login ? g_uri_escape_string(login[1], NULL, false) : NULL;
    g_autofree char *endpoint = endpoint_format(network->proxy_host, network->proxy_port);
    return login ? g_strdup_printf("http://%s:%s@%s", name, password, endpoint)
                 : g_strconcat("http://", endpoint, NULL);
}

/* A source is read as the caller. But a user can read all that their own processes hold, so a
 * fetch that needs the proxy's password is done as the image's root. */
static void fetch(Import *import, uid_t caller) {
    const NetworkPolicy *network = &manager.policy->network;
    bool is_remote = g_str_has_prefix(import->source, "docker://");
    g_autofree char *proxy = is_remote && network->proxy_host ? proxy_url(network) : NULL;
    bool hides_login = proxy && network->proxy_login && caller != 0;
    uid_t user = hides_login ? NOBODY : caller;
    StoreRequest request = {.action = STORE_FETCH_IMAGE,
                            .source = import->source,
                            .room = import->room,
                            .proxy = proxy,
                            .no_proxy = (const char *const *)network->no_proxy,
                            .ca_bundle = network->ca_bundle};
    g_autoptr(GError) error = NULL;
    if ((import->fetched = scratch_new(user, &error)))
        manager.host->start_worker((Work){import->task->job, hides_login ? "image" : "user", user,
                                          STORE_PROGRAM, NULL, import->fetched, ARGV(IMAGE_PART)},
                                   store_request_pack(&request), on_fetched, import);
    else
        finish(import, error);
}

Job *image_import(uid_t caller, uid_t owner, const char *name, const char *source, GError **error) {
    guint64 room = 0;
    Task *task =
        check_place(owner, name, &room, error) ? task_new(caller, "import-image", error) : NULL;
    if (!task)
        return NULL;
    Job *job = task->job;
    Import import = {owner, g_strdup(name), g_strdup(source), room, task};
    fetch(g_memdup2(&import, sizeof import), caller);
    return job;
}

static bool uses(const Workspace *workspace, uid_t owner, const char *name) {
    uid_t user = workspace->record->owner;
    if (owner != (exists(user, name) ? user : 0))
        return false;
    g_auto(Boundary) boundary = boundary_read(workspace->record->boundary);
    return g_str_equal(boundary.image, name) ||
           (workspace->plan && g_str_equal(workspace->plan->image, name)) ||
           (manager.policy &&
            g_str_equal(image_name_of(workspace->record->spec, manager.policy), name));
}

bool image_check_exists(uid_t owner, const char *name, GError **error) {
    return exists(owner, name) ||
           fail(error, ERROR_NOT_FOUND, "there is no imported image '%s'", name);
}

static bool check_unused(uid_t owner, const char *name, GError **error) {
    g_autoptr(GPtrArray) all = manager_list(owner);
    manager_policy_for(owner, NULL);
    FOR_EACH (Workspace, workspace, all)
        if (uses(workspace, owner, name))
            return fail(error, ERROR_REFUSED, "the image %s is in use by %s/%s", name,
                        workspace->record->owner_name, workspace->record->name) ||
                   hint(error,
                        "Remove each such workspace, or give it another image and restart it.");
    return true;
}

Job *image_remove(uid_t caller, uid_t owner, const char *name, GError **error) {
    Task *task = image_check_exists(owner, name, error) && check_unused(owner, name, error)
                     ? task_new(caller, "remove", error)
                     : NULL;
    if (!task)
        return NULL;
    Job *job = task->job;
    g_autofree char *path = image_path(owner, name, NULL);
    g_autoptr(GError) failure = NULL;
    task->scratch = scratch_take(NOBODY, path, &failure);
    task_end(task, failure);
    return job;
}
