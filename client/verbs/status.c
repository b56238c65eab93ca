#include <string.h>

#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"
#include "client/verbs/status.h"
#include "common/base/quantity.h"
#include "common/base/variant.h"
#include "common/plan/summary.h"
#include "common/spec/edition.h"
#include "common/spec/spec-keys.h"

G_GNUC_PRINTF(3, 4) static void add(GPtrArray *table, const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    table_row(table, label, text);
}

static void add_lines(GPtrArray *table, const char *text) {
    g_autofree char *trimmed = g_strchomp(g_strdup(text));
    g_auto(GStrv) lines = g_strsplit(trimmed, "\n", -1);
    for (char **line = lines; *line; line++)
        add(table, "", "%s", *line);
}

static void add_state(GPtrArray *table, GVariant *properties) {
    add(table, "Workspace", "%s, owned by %s (%s)", dict_string(properties, "Name"),
        dict_string(properties, "Owner"), dict_string(properties, "Unit"));
    add(table, "State", "%s", dict_string(properties, "State"));
    add_lines(table, dict_string(properties, "Error"));
    g_autoptr(GVariant) initializers = g_variant_lookup_value(properties, "Initializers", NULL);
    if (initializers)
        FOR_EACH_CHILD (each, initializers)
            add(table, "Initializer", "%s: %s (time-out %g s)", dict_string(each, "name"),
                dict_string(each, "state"), dict_number(each, "timeout"));
    const char *setup = dict_string(properties, "Setup");
    if (!g_str_equal(setup, "none"))
        add(table, "Setup", "%s", setup);
    add_lines(table, dict_string(properties, "SetupError"));
    if (*dict_string(properties, "SetupError"))
        add(table, "",
            "To run it again, repeat the command that made the workspace, with --force.");
}

void status_add_service(GPtrArray *table, GVariant *properties) {
    g_autoptr(GVariant) service = g_variant_lookup_value(properties, "Service", NULL);
    g_autoptr(GVariant) spec = g_variant_lookup_value(properties, "Spec", NULL);
    const char *state = dict_string(service, "state");
    if (g_str_equal(state, "none"))
        add(table, "Service", "none");
    else
        add(table, "Service", "%s (%s)",
            g_str_equal(state, "held") ? "held back until setup succeeds" : state,
            dict_string(properties, "ServiceUnit"));
    add_lines(table, dict_string(spec, "workspace.service-command"));
    if (dict_number(service, "exit-code") >= 0)
        add(table, "", "restarts: %g; last exit code: %g", dict_number(service, "restarts"),
            dict_number(service, "exit-code"));

    double exit_code = dict_number(properties, "HealthExitCode");
    if (exit_code <= 0) {
        add(table, "Health", "%s", dict_string(properties, "Health"));
        return;
    }
    add(table, "Health", "%s (the last check's exit code: %g)", dict_string(properties, "Health"),
        exit_code);
    add_lines(table, dict_string(properties, "HealthOutput"));
}

static void add_usage(GPtrArray *table, GVariant *properties) {
    g_autoptr(GVariant) limits = g_variant_lookup_value(properties, "Limits", NULL);
    if (dict_number(limits, "cpus") == 0)
        return;
    g_autoptr(GVariant) usage = g_variant_lookup_value(properties, "Usage", NULL);
    g_autofree char *memory = format_bytes((guint64)dict_number(usage, "memory"));
    g_autofree char *memory_limit = format_bytes((guint64)dict_number(limits, "memory"));
    if (dict_has(usage, "cpu-usec"))
        add(table, "CPU", "%.1f s used, at up to %g CPUs",
            dict_number(usage, "cpu-usec") / G_USEC_PER_SEC, dict_number(limits, "cpus"));
    else
        add(table, "CPU", "up to %g CPUs", dict_number(limits, "cpus"));
    if (dict_has(usage, "memory"))
        add(table, "Memory", "%s of %s", memory, memory_limit);
    else
        add(table, "Memory", "up to %s", memory_limit);
    if (dict_number(usage, "memory-kills") > 0)
        add(table, "", "kills: %.0f; the last: %s", dict_number(usage, "memory-kills"),
            dict_string(usage, "last-memory-kill"));
    if (dict_has(usage, "tasks"))
        add(table, "Tasks", "%.0f of %.0f", dict_number(usage, "tasks"),
            dict_number(limits, "tasks"));
    else
        add(table, "Tasks", "up to %.0f", dict_number(limits, "tasks"));
}

static void add_each(GPtrArray *table, const char *label, GVariant *properties, const char *name) {
    g_autofree const char **lines = dict_strings(properties, name);
    for (size_t i = 0; lines[i]; i++)
        add(table, label, "%s", lines[i]);
}

static void add_list(GPtrArray *table, const char *label, GVariant *dict, const char *key) {
    g_autofree const char **entries = dict_strings(dict, key);
    g_autofree char *joined = g_strjoinv(", ", (char **)entries);
    if (*joined)
        add(table, "", "%s: %s", label, joined);
}

static void add_openings(GPtrArray *table, GVariant *properties) {
    g_autoptr(GVariant) spec = g_variant_lookup_value(properties, "Spec", NULL);
    add_list(table, "allow", spec, "network.allow");
    add_list(table, "deny", spec, "network.deny");
    add_list(table, "publish", spec, "network.publish");
    add_list(table, "published now", properties, "Published");
    add_list(table, "host ports", spec, "network.host-ports");
    g_autoptr(GVariant) credentials = g_variant_lookup_value(spec, "credentials", NULL);
    if (credentials)
        FOR_EACH_CHILD (each, credentials)
            add(table, "", "$%s leads to %s, with the secret %s", dict_string(each, "url-env"),
                dict_string(each, "upstream"), dict_string(each, "secret"));
}

static void add_boundary(GPtrArray *table, GVariant *properties) {
    g_autoptr(GVariant) boundary = g_variant_lookup_value(properties, "Boundary", NULL);
    g_autoptr(GVariant) mounts = g_variant_lookup_value(boundary, "mounts", NULL);
    add(table, "Network", "%s", dict_string(boundary, "network"));
    add_openings(table, properties);
    if (g_str_equal(dict_string(properties, "Backend"), BARE_BACKEND))
        add(table, "Files", "all of yours");
    else
        add(table, "Files", "the %s system, %s; private homes and /tmp",
            dict_string(boundary, "image"),
            dict_bool(boundary, "sudo") ? "with sudo" : "read-only");
    FOR_EACH_CHILD (mount, mounts) {
        if (!*dict_string(mount, "setting") || g_str_equal(dict_string(mount, "kind"), "pin"))
            continue;
        g_autofree char *source = summary_name_source(mount);
        add(table, "", "%s <- %s (%s%s)", dict_string(mount, "destination"), source,
            summary_name_access(boundary, mount), dict_bool(mount, "agent") ? "" : ", owner only");
    }
    g_autoptr(GVariant) covers = g_variant_lookup_value(properties, "Covers", NULL);
    FOR_EACH_CHILD (cover, covers)
        if (g_str_equal(dict_string(cover, "state"), "hidden"))
            add(table, "", "%s is hidden", dict_string(cover, "path"));
    g_autofree char *missing = edition_describe_missing(boundary);
    if (missing)
        add(table, "Note", "%s", missing);
}

int verb_status(int argc, char **argv) {
    gboolean json = false;
    const GOptionEntry flags[] = {FLAG_SWITCH("json", 0, &json, "Print JSON"), {0}};
    const char *name = flags_parse_name(flags, argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    g_autoptr(GVariant) properties =
        remote_open(&workspace, name, &error) ? remote_properties(&workspace, &error) : NULL;
    if (properties && json) {
        json_print(properties);
    } else if (properties) {
        g_autoptr(GPtrArray) table = table_new();
        add_state(table, properties);
        status_add_service(table, properties);
        add_usage(table, properties);
        add_each(table, "Warning", properties, "Warnings");
        add_each(table, "Back end", properties, "Shortfalls");
        add_boundary(table, properties);
        table_print(table);
    }
    return verb_result(error);
}
