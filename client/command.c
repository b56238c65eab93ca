#include "client/command.h"

#include <stdio.h>

#include "client/daemon.h"
#include "client/relay.h"
#include "client/variables.h"
#include "common/error.h"
#include "common/names.h"
#include "common/variant.h"

static GVariant *options_of(const Command *command) {
    GVariantBuilder options = DICT_BUILDER;
    dict_add(&options, "raw", "b", command->raw);
    dict_add(&options, "agent", "b", command->agent);
    dict_add(&options, "timeout", "d", command->timeout);
    dict_put(&options, "env", variables_for_command());
    if (command->cwd)
        dict_add(&options, "cwd", "s", command->cwd);
    return g_variant_builder_end(&options);
}

static int append_arguments(sd_bus_message *call, const Command *command, const int *fds) {
    int result =
        variant_append_all(call, g_variant_new("(s^aay)", command->workspace, command->argv));
    for (int role = 0; role < EXEC_FD_COUNT && result >= 0; role++)
        result = sd_bus_message_append(call, "h", fds[role]);
    return result < 0 ? result : variant_append(call, options_of(command));
}

/* The connection ends here: the bus allows each user only 256. */
static bool submit(const Command *command, Relay *relay, GError **error) {
    g_autoptr(sd_bus) bus = daemon_connect(error);
    g_autoptr(sd_bus_message) call =
        bus ? daemon_new_call(bus, BUS_ROOT, INTERFACE_MANAGER, "Exec", error) : NULL;
    if (!call || !relay_open(relay, error) ||
        !succeeded(append_arguments(call, command, relay->far), "make a call", error))
        return false;
    g_autoptr(GVariant) reply = daemon_send(bus, call, error);
    return reply != NULL;
}

int command_run(const Command *command) {
    g_autoptr(GError) error = NULL;
    g_auto(Relay) relay = RELAY_INIT;
    g_auto(ExecReport) report = {0};
    if (!daemon_check_name(command->workspace, &error) || !submit(command, &relay, &error) ||
        !relay_run(&relay, &report, &error)) {
        message_print(error->message);
        return EXIT_CORDON_FAILED;
    }
    for (char **note = report.notes; *note; note++)
        message_print(*note);
    if (report.timed_out)
        fprintf(stderr, "cordon: the command timed out after %g s\n", command->timeout);
    return report.exit_code;
}
