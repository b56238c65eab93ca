#include "common/variant.h"

#include <string.h>

#include "common/error.h"
#include "common/file.h"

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
    if (strchr("sog", type))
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
    g_autofree char *signature = type == 'a'   ? g_strconcat("a", contents, NULL)
                                 : type == 'r' ? g_strconcat("(", contents, ")", NULL)
                                 : type == 'e' ? g_strconcat("{", contents, "}", NULL)
                                               : g_strdup("v");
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
    if (type != 'a' || !g_str_equal(contents, "y"))
        return read_container(message, type, contents, depth, budget, value);
    const void *bytes = NULL;
    size_t size = 0;
    result = sd_bus_message_read_array(message, 'y', &bytes, &size);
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

GVariant *variant_unwrap(GVariant *value) {
    if (!g_variant_is_of_type(value, G_VARIANT_TYPE_VARIANT))
        return g_variant_ref(value);
    g_autoptr(GVariant) inner = g_variant_get_variant(value);
    return variant_unwrap(inner);
}

char *variant_to_text(GVariant *value) {
    char type = *g_variant_get_type_string(value);
    if (strchr("so", type))
        return g_variant_dup_string(value, NULL);
    if (type == 'd') {
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        return g_strdup(
            g_ascii_formatd(number, sizeof number, "%.15g", g_variant_get_double(value)));
    }
    return strchr("bnqiuxt", type) ? g_variant_print(value, false) : NULL;
}

const char *dict_string(GVariant *dict, const char *key) {
    const char *text = "";
    g_variant_lookup(dict, key, "&s", &text);
    return text;
}

const char **dict_strings(GVariant *dict, const char *key) {
    const char **strings = NULL;
    return g_variant_lookup(dict, key, "^a&s", &strings) ? strings : g_new0(const char *, 1);
}

double dict_number(GVariant *dict, const char *key) {
    g_autoptr(GVariant) value = g_variant_lookup_value(dict, key, NULL);
    g_autofree char *text = value ? variant_to_text(value) : NULL;
    return text ? g_ascii_strtod(text, NULL) : 0;
}

bool dict_has(GVariant *dict, const char *key) {
    g_autoptr(GVariant) value = g_variant_lookup_value(dict, key, NULL);
    return value != NULL;
}

bool dict_bool(GVariant *dict, const char *key) {
    gboolean value = false;
    g_variant_lookup(dict, key, "b", &value);
    return value;
}

GVariant *variant_from_bytes(const GVariantType *type, GBytes *bytes) {
    return g_variant_ref_sink(g_variant_new_from_bytes(type, bytes, false));
}

int variant_in_memory(GVariant *value) {
    return file_in_memory(g_variant_get_data(value), g_variant_get_size(value));
}

GVariant *variant_from_file(int fd, const GVariantType *type) {
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
    return bytes ? variant_from_bytes(type, bytes) : NULL;
}

GVariant *variant_load(const char *path, const GVariantType *type, GError **error) {
    g_autofree char *text = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    GVariant *value = g_variant_parse(type, text, text + size, NULL, error);
    if (!value)
        error_add_context(error, "%s is damaged", path);
    return value;
}

bool variant_save(const char *path, GVariant *value, bool durable, GError **error) {
    g_autoptr(GVariant) owned = g_variant_ref_sink(value);
    g_autoptr(GString) text = g_string_append_c(g_variant_print_string(owned, NULL, true), '\n');
    GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT | (durable ? G_FILE_SET_CONTENTS_DURABLE : 0);
    return g_file_set_contents_full(path, text->str, (gssize)text->len, flags, 0600, error);
}
