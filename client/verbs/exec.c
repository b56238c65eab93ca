#include "client/command.h"
#include "client/flags.h"
#include "client/verbs.h"
#include "common/quantity.h"

int verb_exec(int argc, char **argv) {
    Command command = {0};
    g_autofree char *timeout = NULL;
    const GOptionEntry flags[] = {
        FLAG_SWITCH("raw", 0, &command.raw, "Run it directly, not through a login shell"),
        FLAG_SWITCH("agent", 0, &command.agent, "Run it as the agent, not as the owner"),
        FLAG_TEXT("timeout", &timeout, "TIME", "End it, and all it started, after this long"),
        {0},
    };
    g_autoptr(GOptionContext) parser = flags_new("exec", flags);
    /* Flags may stand before or after NAME; from the command's first word on, nothing is ours. */
    g_option_context_set_strict_posix(parser, true);
    flags_parse_counted(parser, &argc, &argv, 1, G_MAXINT);
    command.workspace = argv[1];
    argv[1] = argv[0];
    command.argv = flags_parse_command(parser, argc - 1, argv + 1);
    g_autoptr(GError) error = NULL;
    if (timeout && !parse_seconds(timeout, &command.timeout, &error))
        flags_fail("exec", error->message);
    return command_run(&command);
}
