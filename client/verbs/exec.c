#include "client/create/command.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/quantity.h"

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
    int before_dashes = argc;
    char **after_dashes = flags_split_at_dashes(&before_dashes, argv);
    g_autofree char **copy = g_memdup2(argv, (argc + 1) * sizeof *argv);
    flags_parse(parser, &before_dashes, &copy);
    if (before_dashes == 1) {
        command.argv = after_dashes;
    } else {
        flags_parse(parser, &argc, &argv);
        command.workspace = argv[1];
        argv[1] = argv[0];
        command.argv = flags_parse_command(parser, argc - 1, argv + 1);
    }
    if (!command.argv || !command.argv[0])
        flags_fail("exec", "the command is missing");
    g_autoptr(GError) error = NULL;
    if (timeout && !parse_seconds(timeout, &command.timeout, &error))
        flags_fail("exec", error->message);
    return command_run(&command);
}
