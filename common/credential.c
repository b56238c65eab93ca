#include "common/credential.h"

#include <string.h>

#include "common/error.h"
#include "common/names.h"
#include "common/net-rule.h"
#include "common/settings.h"
#include "common/text.h"
#include "common/variant.h"

enum { SECRET, UPSTREAM, HEADER, URL_ENV, KEY_ENV_NAME, FIELD_COUNT };
static const char *const field_names[] = {"secret",  "upstream", "header",
                                          "url-env", "key-env",  NULL};

static bool read_fields(GVariant *input, GPtrArray *fields, GError **error) {
    if (!g_variant_is_of_type(input, G_VARIANT_TYPE("a{s*}")))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "an entry is a mapping of secret, upstream, header, url-env and key-env");
    FOR_EACH_CHILD (entry, input) {
        const char *written = NULL;
        g_autoptr(GVariant) wrapped = NULL;
        g_variant_get(entry, "{&s*}", &written, &wrapped);
        g_autoptr(GVariant) value = variant_unwrap(wrapped);
        g_autofree char *name = key_normalize(written);
        size_t field = 0;
        while (field < FIELD_COUNT && !g_str_equal(field_names[field], name))
            field++;
        if (field == FIELD_COUNT)
            return fail(error, ERROR_INVALID_ARGUMENT, "unknown key '%s' in an entry", written) ||
                   hint(error, "Did you mean '%s'?", text_nearest(name, field_names));
        if (fields->pdata[field] || !(fields->pdata[field] = variant_to_text(value)))
            return fail(error, ERROR_INVALID_ARGUMENT, "%s must be given once, as text", name);
    }
    return true;
}

static bool check_header(const char *header, GError **error) {
    enum { HEADER_MAX = 128 };
    const char *rest = header + strspn(header, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_");
    bool sound = rest > header && (!*rest || *rest == ':') && strlen(header) <= HEADER_MAX;
    for (; *rest; rest++)
        sound = sound && g_ascii_isprint(*rest);
    return sound ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "'%s' is not a header such as x-api-key or 'Authorization: Bearer'", header);
}

bool credential_parse(GVariant *input, GVariant **value, GError **error) {
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(owned, FIELD_COUNT);
    if (!read_fields(input, owned, error))
        return false;
    const char *fields[FIELD_COUNT];
    for (size_t field = 0; field < FIELD_COUNT; field++) {
        fields[field] = owned->pdata[field] ? g_strstrip(owned->pdata[field]) : "";
        if (!*fields[field] && field != HEADER && field != KEY_ENV_NAME)
            return fail(error, ERROR_INVALID_ARGUMENT, "an entry needs %s", field_names[field]);
    }
    g_autofree char *upstream = upstream_normalize(fields[UPSTREAM], error);
    fields[UPSTREAM] = upstream;
    fields[HEADER] = *fields[HEADER] ? fields[HEADER] : "Authorization: Bearer";
    if (!upstream || !name_check("secret", fields[SECRET], error) ||
        !check_header(fields[HEADER], error) || !variable_name_check(fields[URL_ENV], error) ||
        (*fields[KEY_ENV_NAME] && !variable_name_check(fields[KEY_ENV_NAME], error)))
        return false;
    GVariantBuilder dict = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    for (size_t field = 0; field < FIELD_COUNT; field++)
        g_variant_builder_add(&dict, "{ss}", field_names[field], fields[field]);
    *value = g_variant_builder_end(&dict);
    return true;
}
