#include "daemon/engine/api/bouncer.h"

#include "common/base/error.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/intake.h"
#include "daemon/engine/api/reply-size.h"
#include "daemon/engine/core/job.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/workspace.h"
#include "daemon/system/polkit.h"

static GHashTable *granted; /* messages that are on their way back from polkit */
static bool current_is_granted;

static void on_verdict(void *data, const GError *error) {
    Call *call = data;
    if (error) {
        call_fail(call, error);
        return;
    }
    if (intake_resume(call->message, call->caller))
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
    if (!intake_is_due(message, &manager.caller))
        return 1;
    current_is_granted = g_hash_table_remove(granted, message);
    g_autoptr(GError) error = NULL;
    if (!reply_size_check(message, &error))
        return message_fail(message, error);
    /* These show nothing of the object but its interface, which is public. */
    if (sd_bus_message_is_method_call(message, "org.freedesktop.DBus.Introspectable", NULL) > 0 ||
        sd_bus_message_is_method_call(message, "org.freedesktop.DBus.Peer", NULL) > 0)
        return 0;
    return belongs_to_another(sd_bus_message_get_path(message)) &&
           !bouncer_admits_to_others(message);
}

bool bouncer_install(GError **error) {
    granted = g_hash_table_new_full(NULL, NULL, message_unref, NULL);
    intake_start();
    return succeeded(sd_bus_add_filter(manager.bus, NULL, on_message, NULL), "guard the bus",
                     error);
}
