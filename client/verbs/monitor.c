#include <sys/wait.h>

#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/wire/bus-names.h"

typedef struct {
    Remote workspace;  /* with no path, all are watched */
    GVariant *subject; /* its properties, or NULL */
    gboolean json;
    char **command; /* or NULL */
    char *cursor;
} Monitor;

/* On the host, as the caller. The event is only ever its input. */
static bool run_command(char **command, const char *line, GError **error) {
    auto_fd input = file_in_memory(line, strlen(line));
    g_autoptr(GError) failure = NULL;
    GPid pid = 0;
    int status = 0;
    if (!g_spawn_async_with_fds(NULL, command, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pid,
                                input, -1, -1, &failure))
        return fail(error, ERROR_FAILED, "%s", failure->message);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status != 0)
        warning_print("%s failed on an event", command[0]);
    return true;
}

static bool show(const Monitor *monitor, GVariant *event, GError **error) {
    if (monitor->subject &&
        (!g_str_equal(dict_string(event, "workspace"), dict_string(monitor->subject, "Name")) ||
         dict_number(event, "owner-uid") != dict_number(monitor->subject, "OwnerUid")))
        return true;
    g_autofree char *line = json_format_line(event);
    if (monitor->command)
        return run_command(monitor->command, line, error);
    g_autofree char *when = log_format_time((guint64)dict_number(event, "time"));
    g_autofree char *message = text_escape(dict_string(event, "message"));
    if (monitor->json)
        fputs(line, stdout);
    else
        printf("%s %-11s %s\n", when, dict_string(event, "event"), message);
    return fflush(stdout) == 0 || fail_errno(error, "cannot write the output");
}

static bool show_present(const Monitor *monitor, GVariant *properties, const char *event,
                         const char *value, GError **error) {
    const char *name = dict_string(properties, "Name");
    g_autofree char *message = g_strdup_printf("%s: %s", name, value);
    g_autoptr(GVariant) present = g_variant_ref_sink(
        g_variant_new_parsed("{'time': <%t>, 'workspace': <%s>, 'owner-uid': <%u>, 'event': <%s>, "
                             "'value': <%s>, 'message': <%s>, 'initial': <true>}",
                             (guint64)g_get_real_time(), name,
                             (guint32)dict_number(properties, "OwnerUid"), event, value, message));
    return g_str_equal(value, "none") || show(monitor, present, error);
}

/* Gives the events, and moves the cursor past them. */
static GVariant *read_events(Monitor *monitor, GError **error) {
    GVariant *options = monitor->cursor ? g_variant_new_parsed("({'after': <%s>, 'wait': <true>},)",
                                                               monitor->cursor)
                                        : g_variant_new_parsed("({'lines': <0>},)");
    g_autoptr(GVariant) reply = daemon_call(monitor->workspace.bus, BUS_ROOT, INTERFACE_MANAGER,
                                            "ReadEvents", options, error);
    GVariant *events = NULL;
    if (reply) {
        g_free(monitor->cursor);
        g_variant_get(reply, "(@aa{sv}s)", &events, &monitor->cursor);
    }
    return events;
}

/* The journal holds what happens while the daemon is away, so nothing is missed. */
static bool follow(Monitor *monitor, GError **error) {
    enum { RETRIES_MAX = 60, RETRY_USEC = 500000 };
    for (int failures = 0;;) {
        g_autoptr(GVariant) events = read_events(monitor, failures < RETRIES_MAX ? NULL : error);
        failures = events ? 0 : failures + 1;
        if (failures > RETRIES_MAX)
            return false;
        if (!events) {
            g_usleep(RETRY_USEC);
            continue;
        }
        FOR_EACH_CHILD (event, events)
            if (!show(monitor, event, error))
                return false;
    }
}

static bool watch(Monitor *monitor, const char *name, GError **error) {
    if (!(monitor->workspace.bus = daemon_connect(error)) ||
        (name && !(remote_open(&monitor->workspace, name, error) &&
                   (monitor->subject = remote_properties(&monitor->workspace, error)))))
        return false;
    if (monitor->subject && geteuid() != 0 &&
        dict_number(monitor->subject, "OwnerUid") != geteuid())
        return fail(error, ERROR_NOT_AUTHORIZED, "only root can watch another user's workspace");
    /* The cursor first, so that no change falls between it and the present state. */
    g_autoptr(GVariant) none = read_events(monitor, error);
    g_autoptr(GPtrArray) list = none ? daemon_list(monitor->workspace.bus, false, error) : NULL;
    FOR_EACH (GVariant, properties, list)
        if (!show_present(monitor, properties, "state", dict_string(properties, "State"), error) ||
            !show_present(monitor, properties, "health", dict_string(properties, "Health"), error))
            return false;
    return list && follow(monitor, error);
}

int verb_monitor(int argc, char **argv) {
    static Monitor monitor;
    monitor.command = flags_split_at_dashes(&argc, argv);
    const char *name = flags_parse_name(
        (const GOptionEntry[]){
            FLAG_SWITCH("json", 0, &monitor.json, "Print one JSON object a line"), {0}},
        argc, argv);
    if (monitor.command && !monitor.command[0])
        flags_fail("monitor", "the command is missing");
    g_autoptr(GError) error = NULL;
    watch(&monitor, name, &error);
    return verb_result(error);
}
