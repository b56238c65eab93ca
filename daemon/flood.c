#include "daemon/flood.h"

#include "common/error.h"
#include "daemon/manager.h"
#include "daemon/quota.h"

enum {
    PROBE_EVERY_CALLS = 32,
    BACKLOG_CALLS = 80,
    BACKLOG_USEC = 200 * 1000, /* how long one counts, since calls come in bursts */
    FORGET_USEC = 1000 * 1000,
    SHARE_CALLS = 256,
    SAMPLE_CALLS = 1024,
};

/* Of the calls under a backlog: the sample that is being taken, and the one before. */
static Quota present = {.limit = SAMPLE_CALLS};
static Quota last;

static void begin_sample(void) {
    g_clear_pointer(&last.taken, g_hash_table_unref);
    last.taken = g_steal_pointer(&present.taken);
    present.total = 0;
}

static int on_probe_back(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    sd_bus_slot **probe = data;
    *probe = sd_bus_slot_unref(*probe);
    return 0;
}

/* The bus's answer joins the end of the line, so the calls that come before it were waiting. The
 * socket would not tell: dbus-broker keeps the line to itself. */
static bool sees_backlog(void) {
    static sd_bus_slot *probe;
    static unsigned calls;
    if (++calls >= PROBE_EVERY_CALLS && !probe) {
        calls = 0;
        sd_bus_call_method_async(manager.bus, &probe, "org.freedesktop.DBus",
                                 "/org/freedesktop/DBus", "org.freedesktop.DBus", "GetId",
                                 on_probe_back, &probe, NULL);
    }
    return probe && calls > BACKLOG_CALLS;
}

bool flood_check(uid_t caller, GError **error) {
    static gint64 backlog_at;
    gint64 now = g_get_monotonic_time();
    if (sees_backlog()) {
        if (now - backlog_at > FORGET_USEC) {
            begin_sample();
            begin_sample();
        }
        backlog_at = now;
    }
    if (now - backlog_at > BACKLOG_USEC)
        return true;
    if (present.total == SAMPLE_CALLS)
        begin_sample();
    quota_take(&present, caller);
    return quota_taken(&present, caller) + quota_taken(&last, caller) <= SHARE_CALLS ||
           fail(error, ERROR_LIMIT_EXCEEDED,
                "your calls come faster than cordond can answer them") ||
           hint(error, "Have fewer than 80 waiting at once, and try again.");
}
