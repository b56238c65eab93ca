#include "common/spec/value-text.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/settings.h"
#include "common/base/text.h"
#include "common/base/variant.h"

char *value_text(GVariant *input, GError **error) {
    g_autoptr(GVariant) value = variant_unwrap(input);
    g_autofree char *text = variant_to_text(value);
    if (!text) {
        error_set(error, ERROR_INVALID_ARGUMENT, "expected one value, not a list or a mapping");
        error_add_hint(error, "Quote text that starts with '[' or '{', or holds ': '.");
    } else if (strlen(text) > VALUE_TEXT_MAX) {
        error_set(error, ERROR_LIMIT_EXCEEDED, "the value is longer than %d bytes", VALUE_TEXT_MAX);
    } else {
        return g_steal_pointer(&text);
    }
    return NULL;
}

bool value_check_path(const char *path, GError **error) {
    if (strlen(path) >= PATH_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a path is longer than %d bytes", PATH_MAX - 1);
    if (path[0] == '~' && path[1] != '/' && path[1] != '\0')
        return fail(error, ERROR_INVALID_ARGUMENT, "cannot expand %s", path) ||
               hint(error, "Only ~ and ~/ are expanded. Write the full path, or ./%s.", path);
    return true;
}

/* Keys are read as in the rest of the file, whatever their case and dashes. */
static bool read_entry(GVariant *entry, const char *const *names, GPtrArray *values,
                       GError **error) {
    const char *written = NULL;
    g_autoptr(GVariant) wrapped = NULL;
    g_variant_get(entry, "{&s*}", &written, &wrapped);
    g_autoptr(GVariant) value = variant_unwrap(wrapped);
    g_autofree char *normal = key_normalize(written);
    const char *name = g_str_equal(normal, "secretref") ? "secret" : normal;
    size_t field = 0;
    while (names[field] && !g_str_equal(names[field], name))
        field++;
    if (!names[field])
        return fail(error, ERROR_INVALID_ARGUMENT, "unknown key '%s' in an entry", written) ||
               hint(error, "Did you mean '%s'?", text_nearest(name, names));
    if (values->pdata[field] || !(values->pdata[field] = variant_to_text(value)))
        return fail(error, ERROR_INVALID_ARGUMENT, "%s must be given once, as text", name);
    return true;
}

GStrv fields_read(GVariant *input, const char *const *names, const char *const *optional,
                  GError **error) {
    if (!g_variant_is_of_type(input, G_VARIANT_TYPE("a{s*}"))) {
        g_autofree char *joined = g_strjoinv(", ", (char **)names);
        error_set(error, ERROR_INVALID_ARGUMENT, "an entry is a mapping of %s", joined);
        return NULL;
    }
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(values, (int)g_strv_length((char **)names));
    FOR_EACH_CHILD (entry, input)
        if (!read_entry(entry, names, values, error))
            return NULL;
    g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
    for (size_t field = 0; names[field]; field++) {
        const char *value = values->pdata[field] ? g_strstrip(values->pdata[field]) : "";
        if (!*value && !g_strv_contains(optional, names[field])) {
            error_set(error, ERROR_INVALID_ARGUMENT, "an entry needs %s", names[field]);
            return NULL;
        }
        g_strv_builder_add(fields, value);
    }
    return g_strv_builder_end(fields);
}

GVariant *fields_to_variant(const char *const *names, char **values) {
    GVariantBuilder dict = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    for (size_t field = 0; names[field]; field++)
        g_variant_builder_add(&dict, "{ss}", names[field], values[field]);
    return g_variant_builder_end(&dict);
}
