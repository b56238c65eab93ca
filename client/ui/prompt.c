#include "client/ui/prompt.h"

#include <stdio.h>

#include "client/ui/flags.h"
#include "common/base/error.h"

bool confirm(const char *request, GError **error) {
    if (flags_say_yes())
        return true;
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        g_set_error_literal(error, CORDON_ERROR, ERROR_REFUSED, request);
        return hint(error, "There is no terminal to ask at. Add --yes to go ahead.");
    }
    message_print(request);
    fputs("Go ahead? [y/N] ", stderr);
    char line[64] = "";
    g_autofree char *answer =
        g_strstrip(g_ascii_strdown(fgets(line, sizeof line, stdin) ? line : "", -1));
    return g_str_equal(answer, "y") || g_str_equal(answer, "yes") ||
           fail(error, ERROR_CANCELLED, "nothing was changed");
}
