#include "daemon/bouncer.h"

#include "common/error.h"
#include "daemon/flood.h"
#include "daemon/job.h"
#include "daemon/manager.h"
#include "daemon/polkit.h"
#include "daemon/workspace.h"

enum { CALLERS_KEPT = 4096, UNIDENTIFIED_CALLS_MAX = 256 };

/* The bus never reuses a unique name, so an entry cannot go stale. */
static GHashTable *uid_by_sender;
static GHashTable *waiting_by_sender; /* arrays of messages */
static GHashTable *granted;           /* messages that are on their way back from polkit */
static bool current_is_granted;

static void message_unref(void *message) {
    sd_bus_message_unref(message);
}

static int on_uid(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    char *sender = data;
    guint32 uid = 0;
    bool known =
        !sd_bus_message_is_method_error(reply, NULL) && sd_bus_message_read(reply, "u", &uid) > 0;
    if (g_hash_table_size(uid_by_sender) >= CALLERS_KEPT)
        g_hash_table_remove_all(uid_by_sender);
    if (known)
        g_hash_table_insert(uid_by_sender, g_strdup(sender), GUINT_TO_POINTER(uid));
    GPtrArray *messages = g_hash_table_lookup(waiting_by_sender, sender);
    FOR_EACH (sd_bus_message, message, messages)
        if (!known || sd_bus_enqueue_for_read(manager.bus, message) < 0)
            sd_bus_reply_method_errorf(message, SD_BUS_ERROR_ACCESS_DENIED,
                                       "the caller is unknown");
    g_hash_table_remove(waiting_by_sender, sender);
    return 0;
}

static int wait_for_uid(sd_bus_message *message, const char *sender) {
    GPtrArray *messages = g_hash_table_lookup(waiting_by_sender, sender);
    if (!messages) {
        g_autofree char *key = g_strdup(sender);
        int result = sd_bus_call_method_async(manager.bus, NULL, "org.freedesktop.DBus",
                                              "/org/freedesktop/DBus", "org.freedesktop.DBus",
                                              "GetConnectionUnixUser", on_uid, key, "s", sender);
        if (result < 0)
            return result;
        messages = g_ptr_array_new_with_free_func(message_unref);
        g_hash_table_insert(waiting_by_sender, g_steal_pointer(&key), messages);
    }
    if (messages->len >= UNIDENTIFIED_CALLS_MAX)
        return -EBUSY;
    g_ptr_array_add(messages, sd_bus_message_ref(message));
    return 1;
}

static void on_verdict(void *data, const GError *error) {
    Call *call = data;
    if (error) {
        call_fail(call, error);
        return;
    }
    if (sd_bus_enqueue_for_read(manager.bus, call->message) >= 0)
        g_hash_table_add(granted, sd_bus_message_ref(call->message));
    call_release(call);
}

bool bouncer_admits_to_others(sd_bus_message *message) {
    if (manager.caller == 0 || current_is_granted)
        return true;
    g_autoptr(GError) error = NULL;
    Call *call = call_hold(message, &error);
    if (call)
        polkit_check(call, (const char *[]){ACTION_MANAGE_OTHERS, NULL}, on_verdict, call);
    else
        message_fail(message, error);
    return false;
}

static bool belongs_to_another(const char *path) {
    const Workspace *workspace = manager_find_by_path(path);
    const Job *job = job_find_by_path(path);
    return (workspace && workspace->record->owner != manager.caller) ||
           (job && job->owner != manager.caller);
}

static int on_message(sd_bus_message *message, void *data, sd_bus_error *unused) {
    if (sd_bus_message_is_method_call(message, NULL, NULL) <= 0)
        return 0;
    const char *sender = sd_bus_message_get_sender(message);
    void *uid = NULL;
    if (!sender)
        return -EACCES;
    if (!g_hash_table_lookup_extended(uid_by_sender, sender, NULL, &uid))
        return wait_for_uid(message, sender);
    manager.caller = GPOINTER_TO_UINT(uid);
    current_is_granted = g_hash_table_remove(granted, message);
    g_autoptr(GError) error = NULL;
    if (!current_is_granted && !flood_check(manager.caller, &error))
        return message_fail(message, error);
    /* It shows only the interface, which is public. */
    if (sd_bus_message_is_method_call(message, "org.freedesktop.DBus.Introspectable", NULL) > 0)
        return 0;
    return belongs_to_another(sd_bus_message_get_path(message)) &&
           !bouncer_admits_to_others(message);
}

bool bouncer_install(GError **error) {
    uid_by_sender = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    waiting_by_sender =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    granted = g_hash_table_new_full(NULL, NULL, message_unref, NULL);
    return succeeded(sd_bus_add_filter(manager.bus, NULL, on_message, NULL), "guard the bus",
                     error);
}
