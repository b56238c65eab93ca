/* snapshot, snapshots, rollback, dup and export */

#include <string.h>

#include "client/connect/follow.h"
#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/rows.h"

#define LEFT_OUT "mounts of the host's, the project among them, and volumes are not in it"

/* `text` is a label, a new name or a path. */
static bool run_job(const char *name, const char *method, const char *text, GError **error) {
    g_auto(Remote) workspace = {0};
    if (!text_is_valid(text))
        return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not UTF-8", text);
    return remote_open(&workspace, name, error) &&
           job_run(workspace.bus, workspace.path, method, g_variant_new("(sa{sv})", text, NULL),
                   error);
}

int verb_snapshot(int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new("snapshot", NULL);
    flags_parse_counted(parser, &argc, &argv, 0, 2);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%Y%m%d-%H%M%S.%f");
    stamp[strlen(stamp) - strlen("000")] = '\0';
    const char *label = argc > 2 ? argv[2] : stamp;
    g_autoptr(GError) error = NULL;
    if (run_job(argv[1], "Snapshot", label, &error)) {
        puts(label);
        message_print("the snapshot is taken; " LEFT_OUT);
    }
    return verb_result(error);
}

static int by_time(const void *a, const void *b) {
    g_auto(SnapshotRow) one = snapshot_row_read(*(GVariant *const *)a);
    g_auto(SnapshotRow) other = snapshot_row_read(*(GVariant *const *)b);
    return (one.time > other.time) - (one.time < other.time);
}

static void list(const char *name, bool json, GError **error) {
    g_auto(Remote) workspace = {0};
    g_autoptr(GPtrArray) rows =
        remote_open(&workspace, name, error)
            ? daemon_call_for_rows(workspace.bus, workspace.path, "ListSnapshots", NO_OPTIONS,
                                   by_time, error)
            : NULL;
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "LABEL", "TAKEN");
    FOR_EACH (GVariant, each, rows) {
        g_auto(SnapshotRow) row = snapshot_row_read(each);
        g_autofree char *when = log_format_time(row.time);
        table_row(table, row.label, when);
    }
    if (rows)
        (json ? json_print_list : table_print)(json ? rows : table);
}

int verb_snapshots(int argc, char **argv) {
    gboolean json = false;
    g_autofree char *removed = NULL;
    const GOptionEntry flags[] = {FLAG_SWITCH("json", 0, &json, "Print JSON"),
                                  FLAG_TEXT("rm", &removed, "LABEL", "Delete this one"),
                                  {0}};
    const char *name = flags_parse_name(flags, argc, argv);
    g_autoptr(GError) error = NULL;
    if (removed)
        run_job(name, "RemoveSnapshot", removed, &error);
    else
        list(name, json, &error);
    return verb_result(error);
}

int verb_rollback(int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new("rollback", NULL);
    flags_parse_counted(parser, &argc, &argv, 1, 2);
    g_autoptr(GError) error = NULL;
    if (run_job(argc > 2 ? argv[1] : NULL, "Rollback", argv[argc - 1], &error))
        message_print(
            "its homes, work folder, layers and settings are the snapshot's again; " LEFT_OUT);
    return verb_result(error);
}

int verb_dup(int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new("dup", NULL);
    flags_parse_counted(parser, &argc, &argv, 1, 2);
    g_autoptr(GError) error = NULL;
    if (run_job(argc > 2 ? argv[1] : NULL, "Duplicate", argv[argc - 1], &error))
        message_print("the copy is made, and starts at its first command; " LEFT_OUT
                      ", but shared");
    return verb_result(error);
}

int verb_export(int argc, char **argv) {
    g_autofree char *output = NULL;
    const char *name =
        flags_parse_name((const GOptionEntry[]){{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
                                                 "The archive to write", "FILE"},
                                                {0}},
                         argc, argv);
    if (!output)
        flags_fail("export", "-o FILE is missing");
    g_autofree char *path = g_canonicalize_filename(output, NULL);
    g_autoptr(GError) error = NULL;
    if (run_job(name, "Export", path, &error))
        message_print("the archive has the homes, and any login kept there; " LEFT_OUT);
    return verb_result(error);
}
