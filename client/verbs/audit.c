#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/verbs.h"
#include "common/base/text.h"
#include "common/spec/spec-entry.h"
#include "common/wire/rows.h"

static void print_entry(GVariant *row, void *data) {
    g_auto(AuditRow) entry = audit_row_read(row);
    g_autofree char *when = log_format_time(entry.time);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s  %s  %s", when, entry.tool, entry.outcome);
    if (entry.exit_code > 0)
        g_string_append_printf(line, " (exit code %d)", entry.exit_code);
    if (*entry.guard)
        g_string_append_printf(line, ", answered %s", entry.guard);
    g_string_append_printf(line, ", %.3f s ", (double)entry.duration_usec / G_USEC_PER_SEC);
    if (entry.arguments)
        FOR_EACH_CHILD (argument, entry.arguments)
            g_string_append_printf(line, " %s: %s", spec_entry(argument).source,
                                   spec_entry(argument).destination);
    g_autofree char *escaped = text_escape(line->str);
    puts(escaped);
    if (*entry.output)
        printf("    %s\n", entry.output);
}

static void print_json_entry(GVariant *entry, void *data) {
    json_print_line(entry);
}

int verb_audit(int argc, char **argv) {
    gboolean follow = false;
    gboolean json = false;
    const GOptionEntry flags[] = {FLAG_SWITCH("follow", 'f', &follow, "Keep printing new calls"),
                                  FLAG_SWITCH("json", 0, &json, "Print one JSON object a line"),
                                  {0}};
    const char *name = flags_parse_name(flags, argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    if (remote_open(&workspace, name, &error))
        log_read(&workspace,
                 (LogReader){"ReadAudit", NULL, follow, json ? print_json_entry : print_entry},
                 &error);
    return verb_result(error);
}
