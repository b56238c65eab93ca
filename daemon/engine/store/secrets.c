#include "daemon/engine/store/secrets.h"

#include <string.h>
#include <sys/mman.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/variant.h"
#include "common/spec/credential.h"
#include "common/wire/key-file.h"
#include "daemon/engine/core/call.h"
#include "daemon/engine/core/disk.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/core/quota.h"
#include "daemon/engine/core/workspace.h"

enum { SECRET_VERSION = 1, SECRETS_MAX = 256 };

char *secret_key_path(uid_t owner, const char *name) {
    return secret_file_path(owner, name, "key");
}

/* Where there is a daemon too, that has secrets of its own. */
static const char *backend_flag(void) {
    return engine_is_users() ? " --backend bubblewrap" : "";
}

static bool fail_missing(const char *name, GError **error) {
    return fail(error, ERROR_NOT_FOUND, "there is no secret '%s'", name);
}

/* The upstream that a secret is tied to, or ""; NULL if there is no such secret. */
static char *upstream_of(uid_t owner, const char *name) {
    g_autofree char *path = secret_file_path(owner, name, "record");
    g_autoptr(GVariant) stored = variant_load(path, G_VARIANT_TYPE_VARDICT, NULL);
    g_auto(SecretRecord) record = secret_record_read(stored);
    return stored ? g_strdup(record.upstream) : NULL;
}

/* One that is tied to no upstream may go to any host that the owner names. */
static bool check_git_key(uid_t owner, GVariant *entry, GError **error) {
    g_auto(GitKey) key = git_key_read(entry);
    g_autofree char *tied = upstream_of(owner, key.secret);
    if (!tied)
        return fail_missing(key.secret, error) ||
               hint(error, "Store it with: cordon secret set %s%s", key.secret, backend_flag());
    g_autofree char *host = https_host_of(tied);
    return !*tied || g_strcmp0(host, key.host) == 0 ||
           fail(error, ERROR_REFUSED, "the secret '%s' may go to %s, not to %s", key.secret, tied,
                key.host);
}

static bool check_credential(uid_t owner, GVariant *entry, GError **error) {
    g_auto(CredentialEntry) credential = credential_entry_read(entry);
    const char *name = credential.secret;
    if (!*name)
        return true;
    g_autofree char *tied = upstream_of(owner, name);
    if (!tied)
        return fail_missing(name, error) ||
               hint(error, "Store it with: cordon secret set %s --upstream URL%s", name,
                    backend_flag());
    if (!g_str_equal(tied, credential.upstream))
        return fail(error, ERROR_REFUSED, "the secret '%s' may go to %s, not to %s", name,
                    *tied ? tied : "no upstream", credential.upstream) ||
               hint(error,
                    "If you trust that address with it, store the secret again with --upstream.");
    return true;
}

bool secrets_check(uid_t owner, const Spec *spec, GError **error) {
    FOR_EACH (GVariant, entry, spec->values[KEY_GIT])
        if (!check_git_key(owner, entry, error))
            return false;
    for (const KeyId *id = credential_keys; *id != KEY_COUNT; id++)
        FOR_EACH (GVariant, entry, spec->values[*id])
            if (!check_credential(owner, entry, error))
                return false;
    return true;
}

static char *folder_of(uid_t owner) {
    return g_strdup_printf("%s/%u", SECRETS_DIR, owner);
}

GPtrArray *secrets_list(uid_t owner, GError **error) {
    g_autofree char *top = folder_of(owner);
    return folder_load_records(top, error);
}

static void on_gate_stopped(void *gather, const GError *error) {
    gather_done(gather, error_unless(error, ERROR_NOT_FOUND));
}

/* By the plan that it runs with, which its settings may since have left. */
static bool has_secret(const Workspace *workspace, const char *name) {
    if (!workspace->plan)
        return false;
    g_auto(PlanNetwork) network = plan_network_read(workspace->plan->network);
    FOR_EACH_CHILD (entry, network.credentials) {
        g_auto(PlanCredential) credential = plan_credential_read(entry);
        if (g_str_equal(credential.secret, name))
            return true;
    }
    return false;
}

/* A gate gets its keys when it starts, and the next connection starts it again. */
static void stop_gates(uid_t owner, const char *name, DoneFunc done, void *data) {
    g_autoptr(GPtrArray) owned = manager_list(owner);
    Gather *gather = gather_new(done, data);
    FOR_EACH (Workspace, workspace, owned) {
        g_autofree char *gate = unit_gate(workspace->record->id, "service");
        if (has_secret(workspace, name))
            manager.host->stop_unit(gate, on_gate_stopped, gather_add(gather));
    }
    gather_done(gather, NULL);
}

typedef struct {
    uid_t owner;
    char *name;
    char *upstream;
    int plain_text;
    DoneFunc done;
    void *data;
} Storing;

static void storing_free(Storing *storing) {
    fd_clear(&storing->plain_text);
    g_free(storing->name);
    g_free(storing->upstream);
    g_free(storing);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Storing, storing_free)

/* Encrypting is root's work, outside the user's ceiling. */
static Limiter encryptions = {.running.limit = 1, .total_limit = 8};

/* A key with no record is not listed, so nobody would remove it. Only one of an owner's secrets is
 * stored at a time. */
static void remove_unrecorded(uid_t owner) {
    g_autofree char *top = folder_of(owner);
    g_autoptr(GPtrArray) names = folder_list(top, NULL);
    FOR_EACH (char, name, names) {
        g_autofree char *folder = g_build_filename(top, name, NULL);
        g_autofree char *record = g_build_filename(folder, "record", NULL);
        if (access(record, F_OK) < 0 && errno == ENOENT)
            remove_flat_folder(folder, NULL);
    }
}

void secrets_clear_leftovers(void) {
    folder_visit_owners(SECRETS_DIR, remove_unrecorded);
}

static void on_saved(void *data, const GError *error) {
    g_autoptr(Storing) storing = data;
    if (error)
        remove_unrecorded(storing->owner);
    limiter_leave(&encryptions, storing->owner);
    if (error)
        storing->done(storing->data, error);
    else
        stop_gates(storing->owner, storing->name, storing->done, storing->data);
}

static void on_key_synced(void *data, const GError *error) {
    Storing *storing = data;
    g_autofree char *path = secret_file_path(storing->owner, storing->name, "record");
    SecretRecord record = {
        .version = SECRET_VERSION, .name = storing->name, .upstream = storing->upstream};
    if (error)
        on_saved(storing, error);
    else
        disk_save(path, secret_record_pack(&record), on_saved, storing);
}

/* The key reaches the disk first, so that no record names one which a power cut has emptied. */
static void on_encrypted(void *data, const GError *error) {
    Storing *storing = data;
    g_autofree char *path = secret_key_path(storing->owner, storing->name);
    if (error)
        on_saved(storing, error);
    else
        disk_sync(path, on_key_synced, storing);
}

/* The upstream is encrypted with the value, so that the gate can check where the value may go. */
static bool hold_plain_text(Storing *storing, const Secret *secret, GError **error) {
    int file = storing->plain_text = memfd_create("cordon-secret", MFD_CLOEXEC);
    if (file < 0 ||
        dprintf(file, "%s\n%.*s", secret->upstream, (int)secret->size, secret->value) <= 0 ||
        lseek(file, 0, SEEK_SET) != 0)
        return fail_errno(error, "cannot hold the secret");
    return true;
}

static bool make_room(uid_t owner, const char *name, GError **error) {
    g_autofree char *folder = secret_file_path(owner, name, "");
    g_autoptr(GPtrArray) records = secrets_list(owner, error);
    if (!records)
        return false;
    if (access(folder, F_OK) < 0 && records->len >= SECRETS_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "you already have %d secrets; remove one",
                    SECRETS_MAX);
    return g_mkdir_with_parents(folder, 0700) == 0 || fail_errno(error, "cannot make %s", folder);
}

static void begin_encrypting(void *data) {
    const Storing *storing = data;
    g_autofree char *path = secret_key_path(storing->owner, storing->name);
    g_autoptr(GError) error = NULL;
    if (make_room(storing->owner, storing->name, &error))
        manager.host->encrypt(storing->plain_text, path, on_encrypted, data);
    else
        on_saved(data, error);
}

void secret_store(uid_t owner, const Secret *secret, DoneFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Storing) storing = g_new(Storing, 1);
    *storing = (Storing){owner, g_strdup(secret->name), g_strdup(secret->upstream), -1, done, data};
    if (hold_plain_text(storing, secret, &error))
        limiter_enter(&encryptions, owner, begin_encrypting, g_steal_pointer(&storing));
    else
        done(data, error);
}

void secret_remove(uid_t owner, const char *name, DoneFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = secret_file_path(owner, name, "");
    bool exists = access(folder, F_OK) == 0 || fail_missing(name, &error);
    if (exists && remove_flat_folder(folder, &error))
        stop_gates(owner, name, done, data);
    else
        done(data, error);
}
