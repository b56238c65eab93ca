/* The methods that read the journal. */
#include "common/wire/bus-message.h"
#include "common/wire/options.h"
#include "daemon/engine/api/methods.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/core/workspace.h"

static int read_log(sd_bus_message *message, const char *what, const char *subject) {
    static const Key allowed[] = {{.name = "lines", .kind = KIND_COUNT, .maximum = 1000000},
                                  {.name = "after", .kind = KIND_TEXT},
                                  {.name = "wait", .kind = KIND_SWITCH},
                                  {0}};
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) options = options_read(message, allowed, &error);
    Call *call = options ? call_hold(message, &error) : NULL;
    if (!call)
        return message_fail(message, error);
    g_auto(LogOptions) given = log_options_read(options);
    guint64 lines = given.lines ? g_variant_get_uint64(given.lines) : G_MAXUINT64;
    LogQuery query = {what, subject, lines, given.after, given.wait};
    manager.host->read_log(call->caller, &query, call_finish, call);
    return 1;
}

int method_read_log(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    const char *member = sd_bus_message_get_member(message);
    const char *what = g_str_equal(member, "ReadLog")     ? "lines"
                       : g_str_equal(member, "ReadAudit") ? "audit"
                                                          : "network";
    return read_log(message, what, ((const Workspace *)workspace)->record->id);
}

int method_read_events(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autofree char *owner = g_strdup_printf("%u", manager.caller);
    return read_log(message, "events", owner);
}
