#include "client/ui/json.h"

#include <jansson.h>
#include <stdio.h>

#include "common/base/variant.h"

static char *snake_case(const char *name) {
    GString *result = g_string_new(NULL);
    for (const char *at = name; *at; at++) {
        if (g_ascii_isupper(*at) && at != name)
            g_string_append_c(result, '_');
        g_string_append_c(result, *at == '-' ? '_' : g_ascii_tolower(*at));
    }
    return g_string_free(result, false);
}

static json_t *convert(GVariant *wrapped, bool rename) {
    g_autoptr(GVariant) value = variant_unwrap(wrapped);
    if (g_variant_is_of_type(value, G_VARIANT_TYPE_DICTIONARY)) {
        json_t *object = json_object();
        FOR_EACH_CHILD (entry, value) {
            const char *name = NULL;
            g_autoptr(GVariant) member = NULL;
            g_variant_get(entry, "{&s*}", &name, &member);
            g_autofree char *key = rename ? snake_case(name) : g_strdup(name);
            /* A spec's keys are the project file's, and hold the user's variables. */
            json_object_set_new(object, key,
                                convert(member, rename && !g_str_equal(name, "Spec") &&
                                                    !g_str_equal(name, "arguments")));
        }
        return object;
    }
    if (g_variant_is_container(value)) {
        json_t *array = json_array();
        FOR_EACH_CHILD (element, value)
            json_array_append_new(array, convert(element, rename));
        return array;
    }
    g_autofree char *text = variant_to_text(value);
    bool is_text = g_variant_is_of_type(value, G_VARIANT_TYPE_STRING) ||
                   g_variant_is_of_type(value, G_VARIANT_TYPE_OBJECT_PATH);
    return is_text ? json_string(text) : json_loads(text, JSON_DECODE_ANY, NULL);
}

static char *format(GVariant *value, size_t layout) {
    json_t *json = convert(value, true);
    g_autofree char *text = json_dumps(json, layout | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(json);
    return g_strconcat(text, "\n", NULL);
}

void json_print(GVariant *value) {
    g_autofree char *text = format(value, JSON_INDENT(2));
    fputs(text, stdout);
}

char *json_format_line(GVariant *value) {
    return format(value, 0);
}

void json_print_line(GVariant *value) {
    g_autofree char *line = json_format_line(value);
    fputs(line, stdout);
}

void json_print_list(GPtrArray *list) {
    g_autoptr(GVariant) array = g_variant_ref_sink(
        g_variant_new_array(G_VARIANT_TYPE_VARDICT, (GVariant **)list->pdata, list->len));
    json_print(array);
}
