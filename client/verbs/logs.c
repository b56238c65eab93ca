#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/text.h"

static void print_entry(GVariant *entry, void *data) {
    guint64 usec = 0;
    const char *source = NULL;
    const char *message = NULL;
    g_variant_get(entry, "(t&s&s)", &usec, &source, &message);
    g_autofree char *when = log_format_time(usec);
    g_autofree char *text = text_escape_except(message, "\t");
    printf("%s %-7s %s\n", when, source, text);
}

int verb_logs(int argc, char **argv) {
    gboolean follow = false;
    g_autofree char *lines = NULL;
    const GOptionEntry flags[] = {
        FLAG_SWITCH("follow", 'f', &follow, "Keep printing new lines"),
        {"lines", 'n', 0, G_OPTION_ARG_STRING, &lines, "Start with only the last N", "N"},
        {0},
    };
    const char *name = flags_parse_name(flags, argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    if (remote_open(&workspace, name, &error))
        log_read(&workspace, (LogReader){"ReadLog", lines, follow, print_entry}, &error);
    return verb_result(error);
}
