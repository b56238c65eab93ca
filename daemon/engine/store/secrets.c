#include "daemon/engine/store/secrets.h"

#include <string.h>
#include <sys/mman.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/variant.h"
#include "common/spec/credential.h"
#include "common/spec/net-rule.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/core/call.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/core/workspace.h"
#include "daemon/system/units.h"

enum { SECRET_VERSION = 1, SECRETS_MAX = 256, VALUE_MAX = 8192 };

static char *path_of(uid_t owner, const char *name, const char *file) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    return g_strdup_printf(SECRETS_DIR "/%u/%s/%s", owner, digest, file);
}

char *secret_key_path(uid_t owner, const char *name) {
    return path_of(owner, name, "key");
}

static bool fail_missing(const char *name, GError **error) {
    return fail(error, ERROR_NOT_FOUND, "there is no secret '%s'", name);
}

/* One that is tied to no upstream may go to any host that the owner names. */
static bool check_git_key(uid_t owner, GVariant *entry, GError **error) {
    const char *name = dict_string(entry, "secret");
    g_autofree char *path = path_of(owner, name, "record");
    g_autoptr(GVariant) record = variant_load(path, G_VARIANT_TYPE_VARDICT, NULL);
    if (!record)
        return fail_missing(name, error) ||
               hint(error, "Store it with: cordon secret set %s", name);
    const char *tied = dict_string(record, "upstream");
    g_autofree char *host = https_host_of(tied);
    return !*tied || g_strcmp0(host, dict_string(entry, "host")) == 0 ||
           fail(error, ERROR_REFUSED, "the secret '%s' may go to %s, not to %s", name, tied,
                dict_string(entry, "host"));
}

bool secrets_check(uid_t owner, const Spec *spec, GError **error) {
    FOR_EACH (GVariant, entry, spec->values[KEY_GIT])
        if (!check_git_key(owner, entry, error))
            return false;
    FOR_EACH (GVariant, credential, spec->values[KEY_CREDENTIALS]) {
        const char *name = dict_string(credential, "secret");
        const char *upstream = dict_string(credential, "upstream");
        g_autofree char *path = path_of(owner, name, "record");
        g_autoptr(GVariant) record = variant_load(path, G_VARIANT_TYPE_VARDICT, NULL);
        if (!record)
            return fail_missing(name, error) ||
                   hint(error, "Store it with: cordon secret set %s --upstream URL", name);
        const char *tied = dict_string(record, "upstream");
        if (!g_str_equal(tied, upstream))
            return fail(error, ERROR_REFUSED, "the secret '%s' may go to %s, not to %s", name,
                        *tied ? tied : "no upstream", upstream) ||
                   hint(error, "If you trust that address with it, store the secret again with "
                               "--upstream.");
    }
    return true;
}

/* Of each secret's record. */
static GPtrArray *list_secrets(uid_t owner) {
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    g_autofree char *top = g_strdup_printf(SECRETS_DIR "/%u", owner);
    g_autoptr(GDir) folder = g_dir_open(top, 0, NULL);
    for (const char *digest = NULL; folder && (digest = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(top, digest, "record", NULL);
        GVariant *record = variant_load(path, G_VARIANT_TYPE_VARDICT, NULL);
        if (record)
            g_ptr_array_add(records, record);
    }
    return records;
}

int method_list_secrets(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    if (!options_read_none(message, &error))
        return message_fail(message, error);
    g_autoptr(GPtrArray) records = list_secrets(manager.caller);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ss)"));
    FOR_EACH (GVariant, record, records)
        g_variant_builder_add(&rows, "(ss)", dict_string(record, "name"),
                              dict_string(record, "upstream"));
    return message_return(message, g_variant_new("(a(ss))", &rows));
}

static void on_gate_stopped(void *gather, const GError *error) {
    gather_done(gather, error_unless(error, ERROR_NOT_FOUND));
}

/* A gate gets its keys when it starts, and the next connection starts it again. */
static void stop_gates_and_return(Call *call, const char *name) {
    g_autoptr(GPtrArray) owned = manager_list(call->caller);
    Gather *gather = gather_new(call);
    FOR_EACH (Workspace, workspace, owned) {
        g_autofree char *gate = unit_gate(workspace->record->id, "service");
        FOR_EACH (GVariant, credential, workspace->record->spec->values[KEY_CREDENTIALS])
            if (workspace->in_slice && g_str_equal(dict_string(credential, "secret"), name))
                units_stop(gate, on_gate_stopped, gather_add(gather));
    }
    gather_done(gather, NULL);
}

typedef struct {
    Call *call;
    char *name;
    char *upstream;
    int plain_text;
} Storing;

static void storing_free(Storing *storing) {
    fd_clear(&storing->plain_text);
    g_free(storing->name);
    g_free(storing->upstream);
    g_free(storing);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Storing, storing_free)

static void on_encrypted(void *data, const GError *failure) {
    g_autoptr(Storing) storing = data;
    g_autoptr(GError) error = NULL;
    g_autofree char *path = path_of(storing->call->caller, storing->name, "record");
    if (failure ||
        !variant_save(path,
                      g_variant_new_parsed("{'version': <%u>, 'name': <%s>, 'upstream': <%s>}",
                                           SECRET_VERSION, storing->name, storing->upstream),
                      true, &error))
        call_fail(storing->call, failure ? failure : error);
    else
        stop_gates_and_return(storing->call, storing->name);
}

static bool read_name(sd_bus_message *message, const char **name, GError **error) {
    if (manager.caller == 0)
        return fail(error, ERROR_REFUSED, "root owns no workspace, and so no secret") ||
               hint(error,
                    "Run this as the workspace's owner: runuser -u USER -- cordon secret ...");
    return succeeded(sd_bus_message_read(message, "s", name), "read the name", error) &&
           name_check("secret", *name, error);
}

static bool check_value(const char *bytes, size_t size, GError **error) {
    bool sound = size > 0 && size <= VALUE_MAX;
    for (size_t i = 0; sound && i < size; i++)
        sound = g_ascii_isprint(bytes[i]);
    return sound || fail(error, ERROR_INVALID_ARGUMENT,
                         "a secret is one line of 1 to %d ASCII characters", VALUE_MAX);
}

static bool read_secret(sd_bus_message *message, Storing *storing, GError **error) {
    static const Key allowed[] = {{.name = "upstream", .kind = KIND_TEXT}, {0}};
    const char *name = NULL;
    g_autoptr(GVariant) bytes =
        read_name(message, &name, error) ? variant_read(message, error) : NULL;
    if (!bytes)
        return false;
    size_t size = 0;
    const void *value = g_variant_get_fixed_array(bytes, &size, 1);
    /* GLib's byte strings end with a NUL. */
    size -= size > 0 && ((const char *)value)[size - 1] == '\0';
    g_autoptr(GVariant) options =
        check_value(value, size, error) ? options_read(message, allowed, error) : NULL;
    const char *upstream = options ? dict_string(options, "upstream") : "";
    if (!options ||
        !(storing->upstream = *upstream ? upstream_normalize(upstream, error) : g_strdup("")))
        return false;
    storing->name = g_strdup(name);
    storing->plain_text = memfd_create("cordon-secret", MFD_CLOEXEC);
    return (storing->plain_text >= 0 &&
            dprintf(storing->plain_text, "%s\n%.*s", storing->upstream, (int)size,
                    (const char *)value) > 0 &&
            lseek(storing->plain_text, 0, SEEK_SET) == 0) ||
           fail_errno(error, "cannot hold the secret");
}

static bool make_room(const char *name, GError **error) {
    g_autofree char *folder = path_of(manager.caller, name, "");
    g_autoptr(GPtrArray) records = list_secrets(manager.caller);
    if (access(folder, F_OK) < 0 && records->len >= SECRETS_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "you already have %d secrets; remove one",
                    SECRETS_MAX);
    return g_mkdir_with_parents(folder, 0700) == 0 || fail_errno(error, "cannot make %s", folder);
}

int method_set_secret(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Storing) storing = g_new(Storing, 1);
    *storing = (Storing){.plain_text = -1};
    if (!read_secret(message, storing, &error) || !make_room(storing->name, &error) ||
        !(storing->call = call_hold(message, &error)))
        return message_fail(message, error);
    g_autofree char *path = secret_key_path(manager.caller, storing->name);
    int plain_text = storing->plain_text;
    units_encrypt(plain_text, path, on_encrypted, g_steal_pointer(&storing));
    return 1;
}

int method_remove_secret(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *name = NULL;
    if (!read_name(message, &name, &error) || !options_read_none(message, &error))
        return message_fail(message, error);
    g_autofree char *folder = path_of(manager.caller, name, "");
    Call *call =
        access(folder, F_OK) == 0 || fail_missing(name, &error) ? call_hold(message, &error) : NULL;
    if (!call)
        return message_fail(message, error);
    if (remove_flat_folder(folder, &error))
        stop_gates_and_return(call, name);
    else
        call_fail(call, error);
    return 1;
}
