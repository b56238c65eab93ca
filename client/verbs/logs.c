#include <time.h>

#include "client/daemon.h"
#include "client/flags.h"
#include "client/verbs.h"
#include "common/error.h"
#include "common/names.h"
#include "common/text.h"
#include "common/variant.h"

static void print_entry(GVariant *entry) {
    guint64 usec = 0;
    const char *source = NULL;
    const char *message = NULL;
    g_variant_get(entry, "(t&s&s)", &usec, &source, &message);
    time_t seconds = (time_t)(usec / G_USEC_PER_SEC);
    char when[32];
    strftime(when, sizeof when, "%F %T", localtime(&seconds));
    g_autofree char *text = text_escape_except(message, "\t");
    printf("%s %-7s %s\n", when, source, text);
}

static bool print_log(const Remote *workspace, const char *lines, bool follow, GError **error) {
    g_autofree char *cursor = g_strdup("");
    for (bool caught_up = false; follow || !caught_up;) {
        GVariantBuilder options = DICT_BUILDER;
        dict_add(&options, "after", "s", cursor);
        dict_add(&options, "wait", "b", caught_up);
        if (lines)
            dict_add(&options, "lines", "s", lines);
        g_autoptr(GVariant) reply =
            daemon_call(workspace->bus, workspace->path, INTERFACE_WORKSPACE, "ReadLog",
                        g_variant_new("(a{sv})", &options), error);
        if (!reply)
            return false;
        g_autoptr(GVariant) entries = NULL;
        g_free(cursor);
        g_variant_get(reply, "(@a(tss)s)", &entries, &cursor);
        FOR_EACH_CHILD (entry, entries)
            print_entry(entry);
        if (fflush(stdout) != 0)
            return fail_errno(error, "cannot write the output");
        caught_up = caught_up || g_variant_n_children(entries) == 0;
    }
    return true;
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
        print_log(&workspace, lines, follow, &error);
    return verb_result(error);
}
