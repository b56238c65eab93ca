#include "client/daemon.h"

#include <string.h>

#include "common/error.h"
#include "common/names.h"
#include "common/summary.h"
#include "common/text.h"
#include "common/variant.h"

sd_bus *daemon_connect(GError **error) {
    sd_bus *bus = NULL;
    if (!succeeded(sd_bus_open_system(&bus), "connect to the system bus", error)) {
        error_add_hint(error,
                       "Cordon needs systemd and D-Bus, and cannot be used inside a workspace.");
        return NULL;
    }
    sd_bus_set_allow_interactive_authorization(bus, true);
    return bus;
}

sd_bus_message *daemon_new_call(sd_bus *bus, const char *path, const char *interface,
                                const char *method, GError **error) {
    sd_bus_message *call = NULL;
    succeeded(sd_bus_message_new_method_call(bus, &call, BUS_NAME, path, interface, method),
              "make a call", error);
    return call;
}

static void explain(const sd_bus_error *failure, GError **error) {
    if (sd_bus_error_has_name(failure, SD_BUS_ERROR_SERVICE_UNKNOWN)) {
        error_set(error, ERROR_FAILED, "cordond is not installed on the system bus");
        error_add_hint(error, "An administrator can install it: see Cordon's README.");
    } else if (sd_bus_error_has_name(failure, SD_BUS_ERROR_NO_REPLY)) {
        error_set(error, ERROR_FAILED, "cordond ended before it answered");
        error_add_hint(error, "It starts again by itself; cordon status shows where things stand.");
    } else if (sd_bus_error_has_name(failure, SD_BUS_ERROR_UNKNOWN_OBJECT)) {
        error_set(error, ERROR_NOT_FOUND, "the workspace or its job is gone");
    } else {
        error_from_bus(error, failure);
    }
}

GVariant *daemon_read_reply(sd_bus_message *reply, GError **error) {
    if (sd_bus_message_is_method_error(reply, NULL)) {
        explain(sd_bus_message_get_error(reply), error);
        return NULL;
    }
    g_auto(GVariantBuilder) values = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_TUPLE);
    while (sd_bus_message_at_end(reply, true) == 0) {
        g_autoptr(GVariant) value = variant_read(reply, error);
        if (!value)
            return NULL;
        g_variant_builder_add_value(&values, value);
    }
    return g_variant_ref_sink(g_variant_builder_end(&values));
}

GVariant *daemon_send(sd_bus *bus, sd_bus_message *call, GError **error) {
    auto_bus_error failure = SD_BUS_ERROR_NULL;
    g_autoptr(sd_bus_message) reply = NULL;
    if (sd_bus_call(bus, call, UINT64_MAX, &failure, &reply) >= 0)
        return daemon_read_reply(reply, error);
    explain(&failure, error);
    return NULL;
}

GVariant *daemon_call(sd_bus *bus, const char *path, const char *interface, const char *method,
                      GVariant *arguments, GError **error) {
    g_autoptr(GVariant) tuple = g_variant_ref_sink(arguments ? arguments : g_variant_new("()"));
    g_autoptr(sd_bus_message) call = daemon_new_call(bus, path, interface, method, error);
    return call && succeeded(variant_append_all(call, tuple), "make a call", error)
               ? daemon_send(bus, call, error)
               : NULL;
}

char *daemon_call_for_path(sd_bus *bus, const char *path, const char *interface, const char *method,
                           GVariant *arguments, GError **error) {
    g_autoptr(GVariant) reply = daemon_call(bus, path, interface, method, arguments, error);
    char *result = NULL;
    if (reply)
        g_variant_get(reply, "(o)", &result);
    return result;
}

GVariant *daemon_version(sd_bus *bus, GError **error) {
    return daemon_call(bus, BUS_ROOT, INTERFACE_PROPERTIES, "Get",
                       g_variant_new("(ss)", INTERFACE_MANAGER, "Version"), error);
}

bool daemon_check_name(const char *name, GError **error) {
    return text_is_valid(name) || name_check("workspace", name, error);
}

bool remote_open(Remote *workspace, const char *name, GError **error) {
    return daemon_check_name(name, error) &&
           (workspace->bus || (workspace->bus = daemon_connect(error))) &&
           (workspace->path =
                daemon_call_for_path(workspace->bus, BUS_ROOT, INTERFACE_MANAGER, "GetWorkspace",
                                     g_variant_new("(s)", name), error));
}

void remote_clear(Remote *workspace) {
    workspace->bus = sd_bus_flush_close_unref(workspace->bus);
    g_clear_pointer(&workspace->path, g_free);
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

GVariant *remote_properties(const Remote *workspace, GError **error) {
    g_autoptr(GVariant) reply =
        daemon_call(workspace->bus, workspace->path, INTERFACE_PROPERTIES, "GetAll",
                    g_variant_new("(s)", INTERFACE_WORKSPACE), error);
    static const char *const unlisted[] = {"Spec", "Boundary", "Covers"};
    if (!reply)
        return NULL;
    g_autoptr(GVariant) listed = g_variant_get_child_value(reply, 0);
    g_auto(GVariantBuilder) all = DICT_BUILDER;
    FOR_EACH_CHILD (entry, listed)
        g_variant_builder_add_value(&all, entry);
    for (size_t i = 0; i < G_N_ELEMENTS(unlisted); i++) {
        g_autoptr(GVariant) value = remote_property(workspace, unlisted[i], error);
        if (!value)
            return NULL;
        dict_put(&all, unlisted[i], value);
    }
    return g_variant_ref_sink(g_variant_builder_end(&all));
}

bool remote_change_network(const Remote *workspace, const char *change, const char *const *entries,
                           GError **error) {
    g_autoptr(GVariant) reply =
        daemon_call(workspace->bus, workspace->path, INTERFACE_WORKSPACE, "ChangeNetwork",
                    g_variant_new("(s^asa{sv})", change, entries, NULL), error);
    return reply != NULL;
}

bool remote_remove(const Remote *workspace, GError **error) {
    g_autofree char *job = daemon_call_for_path(workspace->bus, workspace->path,
                                                INTERFACE_WORKSPACE, "Remove", NO_OPTIONS, error);
    g_autoptr(GVariant) result =
        job ? daemon_call(workspace->bus, job, INTERFACE_JOB, "Wait", NULL, error) : NULL;
    return result != NULL;
}

void print_summary(GVariant *properties) {
    g_auto(GStrv) lines = summary_lines(properties);
    g_autofree char *text = g_strjoinv("\n", lines);
    message_print(text);
}

void print_warnings(GVariant *properties) {
    g_autofree const char **warnings = dict_strings(properties, "Warnings");
    for (size_t i = 0; warnings[i]; i++)
        warning_print("%s", warnings[i]);
}
