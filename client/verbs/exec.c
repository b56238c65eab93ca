#include <string.h>

#include "client/daemon.h"
#include "client/flags.h"
#include "client/relay.h"
#include "client/verbs.h"
#include "common/error.h"
#include "common/names.h"
#include "common/quantity.h"
#include "common/variant.h"

typedef struct {
    const char *name;
    char **command;
    gboolean raw;
    gboolean agent;
    double timeout;
} Exec;

/* Flags may stand before or after NAME; from the command's first word on, nothing is ours. */
static void parse(Exec *exec, int argc, char **argv) {
    g_autofree char *timeout = NULL;
    const GOptionEntry flags[] = {
        FLAG_SWITCH("raw", 0, &exec->raw, "Run it directly, not through a login shell"),
        FLAG_SWITCH("agent", 0, &exec->agent, "Run it as the agent, not as the owner"),
        FLAG_TEXT("timeout", &timeout, "TIME", "End it, and all it started, after this long"),
        {0},
    };
    g_autoptr(GOptionContext) parser = flags_new("exec", flags);
    g_option_context_set_strict_posix(parser, true);
    flags_parse_counted(parser, &argc, &argv, 1, G_MAXINT);
    exec->name = argv[1];
    argv[1] = argv[0];
    argc--;
    argv++;
    flags_parse(parser, &argc, &argv);
    exec->command = argv + (argc > 1 && g_str_equal(argv[1], "--") ? 2 : 1);
    if (!exec->command[0])
        flags_fail("exec", "the command is missing");
    g_autoptr(GError) error = NULL;
    if (timeout && !parse_seconds(timeout, &exec->timeout, &error))
        flags_fail("exec", error->message);
}

static int append_arguments(sd_bus_message *call, const Exec *exec, const int *fds) {
    int result = 0;
    if ((result = sd_bus_message_append(call, "s", exec->name)) < 0 ||
        (result = variant_append(call, g_variant_new("^aay", exec->command))) < 0)
        return result;
    return sd_bus_message_append(call, "hhhhha{sv}", fds[0], fds[1], fds[2], fds[3], fds[4], 3,
                                 "raw", "b", exec->raw, "agent", "b", exec->agent, "timeout", "d",
                                 exec->timeout);
}

/* The connection ends here: the bus allows each user only 256. */
static bool submit(const Exec *exec, Relay *relay, GError **error) {
    g_autoptr(sd_bus) bus = daemon_connect(error);
    g_autoptr(sd_bus_message) call =
        bus ? daemon_new_call(bus, BUS_ROOT, INTERFACE_MANAGER, "Exec", error) : NULL;
    if (!call || !relay_open(relay, error) ||
        !succeeded(append_arguments(call, exec, relay->far), "make a call", error))
        return false;
    g_autoptr(GVariant) reply = daemon_send(bus, call, error);
    return reply != NULL;
}

int verb_exec(int argc, char **argv) {
    Exec exec = {0};
    parse(&exec, argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Relay) relay = RELAY_INIT;
    g_auto(ExecReport) report = {0};
    if (!daemon_check_name(exec.name, &error) || !submit(&exec, &relay, &error) ||
        !relay_run(&relay, &report, &error)) {
        message_print(error->message);
        return EXIT_CORDON_FAILED;
    }
    for (char **note = report.notes; *note; note++)
        message_print(*note);
    if (report.timed_out)
        fprintf(stderr, "cordon: the command timed out after %g s\n", exec.timeout);
    return report.exit_code;
}
