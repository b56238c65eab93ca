#include "common/wire/bus-message.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/bus-names.h"

static const char *const bus_names[ERROR_COUNT] = {
    [ERROR_FAILED] = BUS_NAME ".Error.Failed",
    [ERROR_INVALID_ARGUMENT] = BUS_NAME ".Error.InvalidArgument",
    [ERROR_NOT_FOUND] = BUS_NAME ".Error.NotFound",
    [ERROR_EXISTS] = BUS_NAME ".Error.Exists",
    [ERROR_NOT_AUTHORIZED] = BUS_NAME ".Error.NotAuthorized",
    [ERROR_REFUSED] = BUS_NAME ".Error.Refused",
    [ERROR_NOT_SUPPORTED] = BUS_NAME ".Error.NotSupported",
    [ERROR_LIMIT_EXCEEDED] = BUS_NAME ".Error.LimitExceeded",
    [ERROR_CANCELLED] = BUS_NAME ".Error.Cancelled",
    [ERROR_NEEDS_ANSWER] = BUS_NAME ".Error.NeedsAnswer",
    [ERROR_UNAVAILABLE] = BUS_NAME ".Error.Unavailable",
};

/* Far above any real spec or command line, and small enough to convert without a pause. */
enum { VALUES_MAX = 250000, DEPTH_MAX = 16 };

static int read_value(sd_bus_message *message, int depth, size_t *budget, GVariant **value);

static int read_basic(sd_bus_message *message, char type, GVariant **value) {
    union {
        guint8 y;
        gint16 n;
        guint16 q;
        gint32 i;
        gint64 x;
        double d;
        const char *s;
    } basic = {0};
    int result = type == 'h' ? -EBADF : sd_bus_message_read_basic(message, type, &basic);
    if (result < 0)
        return result;
    const char format[] = {type, '\0'};
    if (type == 's')
        *value = g_variant_new_string(basic.s);
    else if (type == 'b')
        *value = g_variant_new_boolean(basic.i);
    else if (strchr("og", type))
        *value = g_variant_new(format, basic.s);
    else if (strchr("xt", type))
        *value = g_variant_new(format, basic.x);
    else if (type == 'd')
        *value = g_variant_new_double(basic.d);
    else if (type == 'y')
        *value = g_variant_new_byte(basic.y);
    else if (strchr("nq", type))
        *value = g_variant_new(format, type == 'n' ? basic.n : basic.q);
    else
        *value = g_variant_new(format, basic.i);
    return 0;
}

static int read_container(sd_bus_message *message, char type, const char *contents, int depth,
                          size_t *budget, GVariant **value) {
    g_autofree char *signature =
        type == 'a' ? g_strconcat("a", contents, NULL) : g_strconcat("(", contents, ")", NULL);
    g_auto(GVariantBuilder) builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(signature));
    int result = sd_bus_message_enter_container(message, type, contents);
    while (result >= 0 && (result = sd_bus_message_at_end(message, false)) == 0) {
        GVariant *child = NULL;
        result = read_value(message, depth + 1, budget, &child);
        if (result >= 0)
            g_variant_builder_add_value(&builder, child);
    }
    if (result >= 0)
        result = sd_bus_message_exit_container(message);
    if (result >= 0)
        *value = g_variant_builder_end(&builder);
    return result;
}

/* A variant or an entry. Most containers are one of these, and a builder would double their
 * cost. */
static int read_wrapper(sd_bus_message *message, char type, const char *contents, int depth,
                        size_t *budget, GVariant **value) {
    g_autoptr(GVariant) first = NULL;
    g_autoptr(GVariant) second = NULL;
    int result = sd_bus_message_enter_container(message, type, contents);
    if (result >= 0)
        result = read_value(message, depth + 1, budget, &first);
    if (result >= 0 && type == 'e')
        result = read_value(message, depth + 1, budget, &second);
    if (result >= 0)
        result = sd_bus_message_exit_container(message);
    if (result >= 0)
        *value = second
                     ? g_variant_new_dict_entry(g_steal_pointer(&first), g_steal_pointer(&second))
                     : g_variant_new_variant(g_steal_pointer(&first));
    return result;
}

static int read_value(sd_bus_message *message, int depth, size_t *budget, GVariant **value) {
    if (depth > DEPTH_MAX || (*budget)-- == 0)
        return -E2BIG;
    char type = 0;
    const char *contents = NULL;
    int result = sd_bus_message_peek_type(message, &type, &contents);
    if (result <= 0)
        return result < 0 ? result : -ENODATA;
    if (!contents)
        return read_basic(message, type, value);
    if (type == 'v' || type == 'e')
        return read_wrapper(message, type, contents, depth, budget, value);
    if (type != 'a' || !g_str_equal(contents, "y"))
        return read_container(message, type, contents, depth, budget, value);
    const void *bytes = NULL;
    size_t size = 0;
    result = sd_bus_message_read_array(message, 'y', &bytes, &size);
    /* In the other byte order, sd-bus reads even bytes only one by one. */
    if (result == -EOPNOTSUPP)
        return read_container(message, type, contents, depth, budget, value);
    if (result >= 0)
        *value = g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1);
    return result;
}

GVariant *variant_read(sd_bus_message *message, GError **error) {
    GVariant *value = NULL;
    size_t budget = VALUES_MAX;
    int result = read_value(message, 0, &budget, &value);
    if (result == -E2BIG)
        error_set(error, ERROR_LIMIT_EXCEEDED, "an argument has over %d values or %d levels",
                  VALUES_MAX, DEPTH_MAX);
    else if (result < 0)
        error_set(error, ERROR_INVALID_ARGUMENT, "cannot read an argument: %s", strerror(-result));
    return result < 0 ? NULL : g_variant_ref_sink(value);
}

static int append_container(sd_bus_message *message, GVariant *value) {
    const char *type = g_variant_get_type_string(value);
    g_autoptr(GVariant) inner = *type == 'v' ? g_variant_get_variant(value) : NULL;
    g_autofree char *contents = inner          ? g_strdup(g_variant_get_type_string(inner))
                                : *type == 'a' ? g_strdup(type + 1)
                                               : g_strndup(type + 1, strlen(type) - 2);
    int kind = *type == '(' ? 'r' : *type == '{' ? 'e' : *type;
    int result = sd_bus_message_open_container(message, (char)kind, contents);
    if (result >= 0)
        result = variant_append_all(message, value);
    return result < 0 ? result : sd_bus_message_close_container(message);
}

int variant_append_all(sd_bus_message *message, GVariant *tuple) {
    int result = 0;
    FOR_EACH_CHILD (child, tuple)
        if (result >= 0)
            result = variant_append(message, child);
    return result;
}

int variant_append(sd_bus_message *message, GVariant *value) {
    g_autoptr(GVariant) owned = g_variant_ref_sink(value);
    if (g_variant_is_of_type(owned, G_VARIANT_TYPE_BYTESTRING))
        return sd_bus_message_append_array(message, 'y', g_variant_get_data(owned),
                                           g_variant_get_size(owned));
    if (g_variant_is_container(owned))
        return append_container(message, owned);
    char type = *g_variant_get_type_string(owned);
    if (type == 'b')
        return sd_bus_message_append(message, "b", g_variant_get_boolean(owned));
    return sd_bus_message_append_basic(message, type, g_variant_get_data(owned));
}

void error_to_bus(const GError *error, sd_bus_error *bus_error) {
    g_autofree char *message = text_from_bytes(error->message, strlen(error->message));
    sd_bus_error_set(bus_error, bus_names[error_code_of(error)], message);
}

void error_from_bus(GError **error, const sd_bus_error *bus_error) {
    const char *message = bus_error->message ? bus_error->message : bus_error->name;
    for (size_t code = 0; code < G_N_ELEMENTS(bus_names); code++) {
        if (sd_bus_error_has_name(bus_error, bus_names[code])) {
            g_set_error_literal(error, CORDON_ERROR, (int)code, message);
            return;
        }
    }
    error_set(error, ERROR_FAILED, "%s", message);
}

int message_return(sd_bus_message *message, GVariant *values) {
    g_autoptr(GVariant) tuple = g_variant_ref_sink(values ? values : g_variant_new("()"));
    g_autoptr(sd_bus_message) reply = NULL;
    if (!sd_bus_message_get_expect_reply(message))
        return 1;
    if (g_variant_get_size(tuple) > REPLY_BYTES_MAX)
        return -ENOBUFS;
    int result = sd_bus_message_new_method_return(message, &reply);
    if (result >= 0)
        result = variant_append_all(reply, tuple);
    return result < 0 ? result : sd_bus_send(NULL, reply, NULL);
}

int message_fail(sd_bus_message *message, const GError *error) {
    auto_bus_error bus_error = SD_BUS_ERROR_NULL;
    error_to_bus(error, &bus_error);
    int result = sd_bus_reply_method_error(message, &bus_error);
    if (result < 0)
        sd_bus_reply_method_errno(message, result, NULL);
    return 1;
}

size_t message_weigh(sd_bus_message *message, size_t most) {
    enum { VALUE_BYTES = 16, WEIGHED_MAX = 32768 };
    size_t size = 0;
    unsigned depth = 0;
    for (unsigned values = 0; values < WEIGHED_MAX && size < most; values++) {
        char type = 0;
        const char *contents = NULL;
        const char *text = "";
        size_t length = 0;
        int result = sd_bus_message_peek_type(message, &type, &contents);
        if (result == 0 && depth-- == 0)
            return size;
        if (result == 0)
            result = sd_bus_message_exit_container(message);
        else if (type == 'a' && g_str_equal(contents, "y"))
            result = sd_bus_message_read_array(message, 'y', &(const void *){NULL}, &length);
        else if (contents && ++depth)
            result = sd_bus_message_enter_container(message, type, contents);
        else if (result > 0)
            result = sd_bus_message_read_basic(message, type, strchr("sog", type) ? &text : NULL);
        if (result < 0)
            break;
        size += VALUE_BYTES + length + strlen(text);
    }
    return most;
}
