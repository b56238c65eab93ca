#include <string.h>

#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/table.h"
#include "client/ui/verbs.h"
#include "client/verbs/status.h"
#include "common/base/quantity.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/plan/summary.h"
#include "common/spec/credential.h"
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

static void add_state(GPtrArray *table, const WorkspaceProperties *properties) {
    add(table, "Workspace", "%s, owned by %s (%s)", properties->name, properties->owner,
        properties->unit);
    add(table, "State", "%s", properties->state);
    add_lines(table, properties->error);
    if (properties->initializers)
        FOR_EACH_CHILD (each, properties->initializers) {
            g_auto(InitializerRow) row = initializer_row_read(each);
            add(table, "Initializer", "%s: %s (time-out %g s)", row.name, row.state, row.timeout);
        }
    const char *setup = properties->setup;
    if (!g_str_equal(setup, "none"))
        add(table, "Setup", "%s", setup);
    add_lines(table, properties->setup_error);
    if (*properties->setup_error)
        add(table, "",
            "To run it again, repeat the command that made the workspace, with --force.");
}

void status_add_service(GPtrArray *table, const WorkspaceProperties *properties) {
    g_auto(ServiceProperty) service = service_property_read(properties->service);
    const char *state = service.state;
    if (g_str_equal(state, "none"))
        add(table, "Service", "none");
    else
        add(table, "Service", "%s (%s)",
            g_str_equal(state, "held") ? "held back until setup succeeds" : state,
            properties->service_unit);
    add_lines(table, dict_string(properties->spec, keys[KEY_SERVICE_COMMAND].name));
    if (service.exit_code >= 0)
        add(table, "", "restarts: %u; last exit code: %d", service.restarts, service.exit_code);

    int exit_code = properties->health_exit_code;
    if (exit_code <= 0) {
        add(table, "Health", "%s", properties->health);
        return;
    }
    add(table, "Health", "%s (the last check's exit code: %d)", properties->health, exit_code);
    add_lines(table, properties->health_output);
}

static void add_usage(GPtrArray *table, const WorkspaceProperties *properties) {
    g_auto(LimitsProperty) limits = limits_property_read(properties->limits);
    if (limits.cpus == 0)
        return;
    g_auto(UsageProperty) usage = usage_property_read(properties->usage);
    g_autofree char *memory = format_bytes(usage_figure(usage.memory));
    g_autofree char *memory_limit = format_bytes(limits.memory);
    if (usage.cpu_usec)
        add(table, "CPU", "%.1f s used, at up to %g CPUs",
            (double)usage_figure(usage.cpu_usec) / G_USEC_PER_SEC, limits.cpus);
    else
        add(table, "CPU", "up to %g CPUs", limits.cpus);
    if (usage.memory)
        add(table, "Memory", "%s of %s", memory, memory_limit);
    else
        add(table, "Memory", "up to %s", memory_limit);
    if (usage_figure(usage.memory_kills) > 0)
        add(table, "", "kills: %" G_GUINT64_FORMAT "; the last: %s",
            usage_figure(usage.memory_kills), usage.last_memory_kill ? usage.last_memory_kill : "");
    if (usage.tasks)
        add(table, "Tasks", "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT,
            usage_figure(usage.tasks), limits.tasks);
    else
        add(table, "Tasks", "up to %" G_GUINT64_FORMAT, limits.tasks);
    g_autofree char *disk = format_bytes(usage_figure(limits.disk));
    if (limits.disk)
        add(table, "Disk", "up to %s", disk);
}

static void add_each(GPtrArray *table, const char *label, const char *const *lines) {
    for (size_t i = 0; lines[i]; i++)
        add(table, label, "%s", lines[i]);
}

static void add_list(GPtrArray *table, const char *label, const char *const *entries) {
    g_autofree char *joined = g_strjoinv(", ", (char **)entries);
    if (*joined)
        add(table, "", "%s: %s", label, joined);
}

static void add_setting(GPtrArray *table, const char *label, GVariant *spec, KeyId id) {
    g_autofree const char **entries = dict_strings(spec, keys[id].name);
    add_list(table, label, entries);
}

static void add_openings(GPtrArray *table, const WorkspaceProperties *properties) {
    GVariant *spec = properties->spec;
    add_setting(table, "allow", spec, KEY_ALLOW);
    add_setting(table, "deny", spec, KEY_DENY);
    add_setting(table, "publish", spec, KEY_PUBLISH);
    add_list(table, "published now", properties->published);
    add_setting(table, "host ports", spec, KEY_HOST_PORTS);
    g_autoptr(GVariant) credentials =
        g_variant_lookup_value(spec, keys[KEY_CREDENTIALS].name, NULL);
    if (credentials)
        FOR_EACH_CHILD (each, credentials) {
            g_auto(CredentialEntry) credential = credential_entry_read(each);
            if (*credential.url_env)
                add(table, "", "$%s leads to %s, with the secret %s", credential.url_env,
                    credential.upstream, credential.secret);
            else
                add(table, "", "requests to %s get the secret %s", credential.upstream,
                    credential.secret);
        }
}

static void add_boundary(GPtrArray *table, const WorkspaceProperties *properties) {
    g_auto(Boundary) boundary = boundary_read(properties->boundary);
    add(table, "Network", "%s", boundary.network);
    add_openings(table, properties);
    if (g_str_equal(properties->backend, BARE_BACKEND))
        add(table, "Files", "all of yours");
    else
        add(table, "Files", "the %s system, %s; private homes and /tmp", boundary.image,
            boundary.sudo ? "with sudo" : "read-only");
    FOR_EACH_CHILD (each, boundary.mounts) {
        g_auto(BoundaryMount) mount = boundary_mount_read(each);
        if (!*mount.setting || g_str_equal(mount.kind, "pin"))
            continue;
        g_autofree char *source = summary_name_source(&mount);
        add(table, "", "%s <- %s (%s%s)", mount.destination, source,
            summary_name_access(&boundary, &mount), mount.agent ? "" : ", owner only");
    }
    FOR_EACH_CHILD (each, properties->covers) {
        g_auto(CoverRow) cover = cover_row_read(each);
        if (cover_row_is_hidden(&cover))
            add(table, "", "%s is hidden", cover.path);
    }
    g_autofree char *missing = edition_describe_missing(boundary.whole);
    if (missing)
        add(table, "Note", "%s", missing);
}

static void print_status(const WorkspaceProperties *properties) {
    g_autoptr(GPtrArray) table = table_new();
    add_state(table, properties);
    status_add_service(table, properties);
    add_usage(table, properties);
    add_each(table, "Warning", properties->warnings);
    add_each(table, "Back end", properties->shortfalls);
    add_boundary(table, properties);
    table_print(table);
}

int verb_status(int argc, char **argv) {
    gboolean json = false;
    const GOptionEntry flags[] = {FLAG_SWITCH("json", 0, &json, "Print JSON"), {0}};
    const char *name = flags_parse_name(flags, argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    g_auto(WorkspaceProperties) properties = {0};
    if (!remote_open(&workspace, name, &error) ||
        !remote_properties(&workspace, &properties, &error))
        return verb_result(error);
    if (json)
        json_print(properties.whole);
    else
        print_status(&properties);
    return verb_result(error);
}
