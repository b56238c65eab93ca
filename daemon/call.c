#include "daemon/call.h"

#include "common/error.h"
#include "common/names.h"
#include "common/spec-value.h"
#include "common/variant.h"
#include "daemon/manager.h"
#include "daemon/quota.h"

static Quota held_calls = {.limit = 256};

Call *call_hold(sd_bus_message *message, GError **error) {
    if (!quota_take(&held_calls, manager.caller)) {
        error_set(error, ERROR_LIMIT_EXCEEDED, "you already have %u calls in progress",
                  held_calls.limit);
        error_add_hint(error, "Try again when some have ended.");
        return NULL;
    }
    Call *call = g_new(Call, 1);
    *call = (Call){sd_bus_message_ref(message), manager.caller};
    return call;
}

void call_release(Call *call) {
    quota_give_back(&held_calls, call->caller);
    sd_bus_message_unref(call->message);
    g_free(call);
}

int message_return(sd_bus_message *message, GVariant *values) {
    g_autoptr(GVariant) tuple = g_variant_ref_sink(values ? values : g_variant_new("()"));
    g_autoptr(sd_bus_message) reply = NULL;
    if (!sd_bus_message_get_expect_reply(message))
        return 1;
    int result = sd_bus_message_new_method_return(message, &reply);
    if (result >= 0)
        result = variant_append_all(reply, tuple);
    return result < 0 ? result : sd_bus_send(NULL, reply, NULL);
}

void call_return(Call *call, GVariant *values) {
    int result = message_return(call->message, values);
    if (result < 0)
        sd_bus_reply_method_errno(call->message, result, NULL);
    call_release(call);
}

int message_fail(sd_bus_message *message, const GError *error) {
    auto_bus_error bus_error = SD_BUS_ERROR_NULL;
    error_to_bus(error, &bus_error);
    sd_bus_reply_method_error(message, &bus_error);
    return 1;
}

void call_fail(Call *call, const GError *error) {
    message_fail(call->message, error);
    call_release(call);
}

void call_finish(void *call, GVariant *values, const GError *error) {
    if (error)
        call_fail(call, error);
    else
        call_return(call, values);
}

struct Gather {
    Call *call;
    unsigned pending;
    GError *error;
};

Gather *gather_new(Call *call) {
    return g_memdup2(&(Gather){call, .pending = 1}, sizeof(Gather));
}

Gather *gather_add(Gather *gather) {
    gather->pending++;
    return gather;
}

void gather_done(void *data, const GError *error) {
    Gather *gather = data;
    if (error && !gather->error)
        gather->error = g_error_copy(error);
    if (--gather->pending > 0)
        return;
    call_finish(gather->call, NULL, gather->error);
    g_clear_error(&gather->error);
    g_free(gather);
}

static bool option_parse(const Key *key, GVariant *input, GVariant **value, GError **error) {
    if (!key_is_list(key))
        return value_parse(key, input, value, error);
    if (!g_variant_is_of_type(input, G_VARIANT_TYPE_ARRAY) ||
        (double)g_variant_n_children(input) > key->maximum)
        return fail(error, ERROR_INVALID_ARGUMENT, "expected a list of up to %g entries",
                    key->maximum);
    g_auto(GVariantBuilder) list =
        G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(key->kind == KIND_ENV ? "a{ss}" : "as"));
    FOR_EACH_CHILD (entry, input) {
        GVariant *parsed = NULL;
        if (!value_parse(key, entry, &parsed, error))
            return false;
        g_variant_builder_add_value(&list, parsed);
    }
    *value = g_variant_builder_end(&list);
    return true;
}

GVariant *options_read(sd_bus_message *message, const Key *allowed, GError **error) {
    g_autoptr(GVariant) given = variant_read(message, error);
    if (!given)
        return NULL;
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    FOR_EACH_CHILD (entry, given) {
        const char *name = NULL;
        g_autoptr(GVariant) input = NULL;
        g_variant_get(entry, "{&sv}", &name, &input);
        const Key *key = allowed;
        while (key->name && !g_str_equal(key->name, name))
            key++;
        GVariant *value = NULL;
        if (!key->name || g_variant_dict_contains(&options, name)) {
            error_set(error, ERROR_INVALID_ARGUMENT, "%s option '%s'",
                      key->name ? "repeated" : "unknown", name);
            return NULL;
        }
        if (!option_parse(key, input, &value, error)) {
            error_add_context(error, "option %s", name);
            return NULL;
        }
        g_variant_dict_insert_value(&options, name, value);
    }
    return g_variant_ref_sink(g_variant_dict_end(&options));
}

bool options_read_none(sd_bus_message *message, GError **error) {
    g_autoptr(GVariant) options = options_read(message, (const Key[]){{0}}, error);
    return options != NULL;
}

void broadcast(const char *path, const char *interface, const char *member, GVariant *values) {
    g_autoptr(GVariant) tuple = g_variant_ref_sink(values);
    g_autoptr(sd_bus_message) signal = NULL;
    if (sd_bus_message_new_signal(manager.bus, &signal, path, interface, member) >= 0 &&
        variant_append_all(signal, tuple) >= 0)
        sd_bus_send(NULL, signal, NULL);
}

void broadcast_added(const char *path, const char *interface, GVariant *properties) {
    broadcast(BUS_ROOT, INTERFACE_OBJECT_MANAGER, "InterfacesAdded",
              g_variant_new_parsed("(%o, {%s: %@a{sv}})", path, interface, properties));
}

void broadcast_changed(const char *path, const char *interface, GVariant *properties) {
    broadcast(path, INTERFACE_PROPERTIES, "PropertiesChanged",
              g_variant_new("(s@a{sv}as)", interface, properties, NULL));
}

void broadcast_removed(const char *path, const char *interface) {
    broadcast(BUS_ROOT, INTERFACE_OBJECT_MANAGER, "InterfacesRemoved",
              g_variant_new_parsed("(%o, [%s])", path, interface));
}

bool bus_open(sd_bus **bus, GError **error) {
    return succeeded(sd_bus_open_system(bus), "connect to the system bus", error) &&
           succeeded(sd_bus_attach_event(*bus, manager.loop, SD_EVENT_PRIORITY_NORMAL),
                     "watch the bus", error) &&
           succeeded(sd_bus_set_exit_on_disconnect(*bus, true), "watch the bus", error);
}
