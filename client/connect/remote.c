#include "client/connect/remote.h"

#include <stdio.h>
#include <time.h>

#include "client/connect/daemon.h"
#include "client/connect/engine.h"
#include "client/connect/pending.h"
#include "client/connect/places.h"
#include "common/base/error.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/wire/bus-names.h"
#include "common/wire/options.h"

bool remote_open(Remote *workspace, const char *name, GError **error) {
    g_free(workspace->name);
    if (!(workspace->name = workspace_choose_name(name, error)))
        return false;
    if (engine_holds(workspace->name)) {
        sd_bus_unref(workspace->bus);
        workspace->bus = engine_connect(error);
    } else if (!workspace->bus) {
        workspace->bus = daemon_connect(error);
    }
    workspace->path =
        workspace->bus
            ? daemon_call_for_path(workspace->bus, BUS_ROOT, INTERFACE_MANAGER, "GetWorkspace",
                                   g_variant_new("(s)", workspace->name), error)
            : NULL;
    workspace_explain_absence(workspace->name, error);
    return workspace->path != NULL;
}

void remote_clear(Remote *workspace) {
    workspace->bus = sd_bus_flush_close_unref(workspace->bus);
    g_clear_pointer(&workspace->path, g_free);
    g_clear_pointer(&workspace->name, g_free);
}

GVariant *remote_property(const Remote *workspace, const char *name, GError **error) {
    g_autoptr(GVariant) reply =
        daemon_call(workspace->bus, workspace->path, INTERFACE_PROPERTIES, "Get",
                    g_variant_new("(ss)", INTERFACE_WORKSPACE, name), error);
    GVariant *value = NULL;
    if (reply)
        g_variant_get(reply, "(v)", &value);
    return value;
}

static bool add_answer(GVariantBuilder *all, const char *name, Pending *call, GError **error) {
    g_autoptr(GVariant) reply = pending_wait(call, error);
    g_autoptr(GVariant) value = reply ? g_variant_get_child_value(reply, 0) : NULL;
    if (value && name)
        g_variant_builder_add(all, "{s@v}", name, value);
    else if (value)
        FOR_EACH_CHILD (entry, value)
            g_variant_builder_add_value(all, entry);
    return value != NULL;
}

/* The listed ones, and those that are named. Every run waits for this, so all are asked for at
 * once. */
static bool fetch(const Remote *workspace, const char *const *names,
                  WorkspaceProperties *properties, GError **error) {
    size_t count = g_strv_length((char **)names) + 1;
    g_autofree Pending *calls = g_new(Pending, count);
    for (size_t i = 0; i < count; i++)
        pending_call(&calls[i], workspace->bus, workspace->path, INTERFACE_PROPERTIES,
                     names[i] ? "Get" : "GetAll",
                     g_variant_new(names[i] ? "(ss)" : "(s)", INTERFACE_WORKSPACE, names[i]));
    g_auto(GVariantBuilder) all = DICT_BUILDER;
    bool is_whole = true;
    for (size_t i = 0; i < count; i++) {
        is_whole = is_whole && add_answer(&all, names[i], &calls[i], error);
        pending_clear(&calls[i]);
    }
    g_autoptr(GVariant) whole = g_variant_ref_sink(g_variant_builder_end(&all));
    if (is_whole)
        *properties = workspace_properties_read(whole);
    return is_whole;
}

bool remote_properties(const Remote *workspace, WorkspaceProperties *properties, GError **error) {
    return fetch(workspace, ARGV(UNLISTED_PROPERTIES), properties, error);
}

/* An engine that was started before an upgrade may lack it. */
bool remote_summary(const Remote *workspace, const Spec *spec, WorkspaceProperties *properties,
                    GError **error) {
    if (!fetch(workspace, ARGV("Summary", spec ? NULL : "Spec"), properties, NULL))
        return remote_properties(workspace, properties, error);
    if (spec)
        properties->spec = g_variant_ref_sink(spec_to_variant(spec));
    return true;
}

Spec *remote_spec(const Remote *workspace, GError **error) {
    g_autoptr(GVariant) dict = remote_property(workspace, "Spec", error);
    return dict ? spec_from_variant(dict, error) : NULL;
}

bool remote_change_network(const Remote *workspace, const char *change, const char *const *entries,
                           GError **error) {
    g_autoptr(GVariant) reply =
        daemon_call(workspace->bus, workspace->path, INTERFACE_WORKSPACE, "ChangeNetwork",
                    g_variant_new("(s^asa{sv})", change, entries, NULL), error);
    return reply != NULL;
}

bool remote_call(const Remote *workspace, const char *method, GError **error) {
    g_autoptr(GVariant) reply = daemon_call(workspace->bus, workspace->path, INTERFACE_WORKSPACE,
                                            method, NO_OPTIONS, error);
    return reply != NULL;
}

bool remote_remove(const Remote *workspace, GError **error) {
    g_autofree char *job = daemon_call_for_path(workspace->bus, workspace->path,
                                                INTERFACE_WORKSPACE, "Remove", NO_OPTIONS, error);
    g_autoptr(GVariant) result =
        job ? daemon_call(workspace->bus, job, INTERFACE_JOB, "Wait", NULL, error) : NULL;
    return result != NULL;
}

bool log_read(const Remote *workspace, LogReader reader, GError **error) {
    g_autofree char *cursor = g_strdup("");
    for (bool caught_up = false; reader.follow || !caught_up;) {
        GVariantBuilder options = DICT_BUILDER;
        log_options_add(&options, &(LogOptions){.after = cursor, .wait = caught_up});
        /* As it was typed: the daemon says what is wrong with it. */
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
