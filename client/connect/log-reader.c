#include "client/connect/log-reader.h"

#include <stdio.h>
#include <time.h>

#include "common/base/error.h"
#include "common/base/variant.h"
#include "common/wire/bus-names.h"

bool log_read(const Remote *workspace, LogReader reader, GError **error) {
    g_autofree char *cursor = g_strdup("");
    for (bool caught_up = false; reader.follow || !caught_up;) {
        GVariantBuilder options = DICT_BUILDER;
        dict_add(&options, "after", "s", cursor);
        dict_add(&options, "wait", "b", caught_up);
        if (reader.lines)
            dict_add(&options, "lines", "s", reader.lines);
        g_autoptr(GVariant) reply =
            daemon_call(workspace->bus, workspace->path, INTERFACE_WORKSPACE, reader.method,
                        g_variant_new("(a{sv})", &options), error);
        if (!reply)
            return false;
        g_autoptr(GVariant) entries = NULL;
        g_free(cursor);
        g_variant_get(reply, "(@*s)", &entries, &cursor);
        FOR_EACH_CHILD (entry, entries)
            reader.on_entry(entry, reader.data);
        if (fflush(stdout) != 0)
            return fail_errno(error, "cannot write the output");
        caught_up = caught_up || g_variant_n_children(entries) == 0;
    }
    return true;
}

char *log_format_time(guint64 usec) {
    time_t seconds = (time_t)(usec / G_USEC_PER_SEC);
    char when[32];
    strftime(when, sizeof when, "%F %T", localtime(&seconds));
    return g_strdup(when);
}
