#include "common/base/dict-type.h"

#define MEMBER(kind) G_STRUCT_MEMBER(DictMember##kind, value, field->offset)

static const char *const types[] = {
    [DICT_TEXT] = "s",         [DICT_OPTIONAL_TEXT] = "s", [DICT_BYTES] = "ay", [DICT_TEXTS] = "as",
    [DICT_BYTES_LIST] = "aay", [DICT_FLAG] = "b",          [DICT_INT32] = "i",  [DICT_UINT32] = "u",
    [DICT_INT64] = "x",        [DICT_UINT64] = "t",        [DICT_NUMBER] = "d",
};

/* `given` is NULL if it is missing. */
static void read_field(const DictField *field, GVariant *given, void *value) {
    switch (field->kind) {
    case DICT_TEXT:
    case DICT_OPTIONAL_TEXT:
        MEMBER(TEXT) = given                      ? g_variant_get_string(given, NULL)
                       : field->kind == DICT_TEXT ? ""
                                                  : NULL;
        break;
    case DICT_BYTES:
        MEMBER(BYTES) = given ? g_variant_get_bytestring(given) : "";
        break;
    case DICT_TEXTS:
        MEMBER(TEXTS) = given ? g_variant_get_strv(given, NULL) : g_new0(const char *, 1);
        break;
    case DICT_BYTES_LIST:
        MEMBER(BYTES_LIST) =
            given ? g_variant_get_bytestring_array(given, NULL) : g_new0(const char *, 1);
        break;
    case DICT_VALUE:
        MEMBER(VALUE) = given ? g_variant_ref(given) : NULL;
        break;
    case DICT_FLAG:
        MEMBER(FLAG) = given && g_variant_get_boolean(given);
        break;
    default:
        if (given)
            g_variant_get(given, types[field->kind], G_STRUCT_MEMBER_P(value, field->offset));
    }
}

GVariant *dict_type_read(const DictField *fields, GVariant *dict, void *value) {
    enum { FIELDS_MAX = 64 };
    GVariant *given[FIELDS_MAX] = {0};
    /* A spec keeps its entries as a{ss}. */
    bool is_text = dict && g_variant_is_of_type(dict, G_VARIANT_TYPE("a{ss}"));
    /* Once it is in one block, what points into it stays valid for as long as it does. */
    if (dict)
        g_variant_get_data(dict);
    for (size_t i = 0, count = dict ? g_variant_n_children(dict) : 0; i < count; i++) {
        /* With a format string, this takes twice as long. */
        g_autoptr(GVariant) pair = g_variant_get_child_value(dict, i);
        g_autoptr(GVariant) name = g_variant_get_child_value(pair, 0);
        g_autoptr(GVariant) boxed = g_variant_get_child_value(pair, 1);
        g_autoptr(GVariant) entry = is_text ? g_variant_ref(boxed) : g_variant_get_variant(boxed);
        const char *key = g_variant_get_string(name, NULL);
        const DictField *field = fields;
        while (*field->key && !g_str_equal(field->key, key))
            field++;
        g_assert(field - fields < FIELDS_MAX);
        const char *type = field->kind == DICT_VALUE ? field->type : types[field->kind];
        if (*field->key && !given[field - fields] &&
            g_variant_is_of_type(entry, G_VARIANT_TYPE(type)))
            given[field - fields] = g_steal_pointer(&entry);
    }
    for (size_t i = 0; i < FIELDS_MAX && *fields[i].key; i++) {
        read_field(&fields[i], given[i], value);
        g_clear_pointer(&given[i], g_variant_unref);
    }
    return dict ? g_variant_ref(dict) : NULL;
}

/* NULL if it is left out. */
static GVariant *pack_field(const DictField *field, const void *value) {
    switch (field->kind) {
    case DICT_TEXT:
    case DICT_OPTIONAL_TEXT:
        return MEMBER(TEXT) ? g_variant_new_string(MEMBER(TEXT)) : NULL;
    case DICT_BYTES:
        return MEMBER(BYTES) ? g_variant_new_bytestring(MEMBER(BYTES)) : NULL;
    case DICT_TEXTS:
        return MEMBER(TEXTS) ? g_variant_new_strv(MEMBER(TEXTS), -1) : NULL;
    case DICT_BYTES_LIST:
        return MEMBER(BYTES_LIST) ? g_variant_new_bytestring_array(MEMBER(BYTES_LIST), -1) : NULL;
    case DICT_VALUE:
        g_assert(!MEMBER(VALUE) ||
                 g_variant_is_of_type(MEMBER(VALUE), G_VARIANT_TYPE(field->type)));
        return MEMBER(VALUE);
    case DICT_FLAG:
        return g_variant_new_boolean(MEMBER(FLAG));
    case DICT_INT32:
        return g_variant_new_int32(MEMBER(INT32));
    case DICT_UINT32:
        return g_variant_new_uint32(MEMBER(UINT32));
    case DICT_INT64:
        return g_variant_new_int64(MEMBER(INT64));
    case DICT_UINT64:
        return g_variant_new_uint64(MEMBER(UINT64));
    default:
        return g_variant_new_double(MEMBER(NUMBER));
    }
}

static bool is_unset(const DictField *field, const void *value) {
    return (field->kind == DICT_FLAG && !MEMBER(FLAG)) ||
           (field->kind == DICT_UINT64 && MEMBER(UINT64) == 0) ||
           (field->kind == DICT_NUMBER && MEMBER(NUMBER) == 0);
}

void dict_type_add(const DictField *fields, const void *value, bool is_sparse,
                   GVariantBuilder *builder) {
    for (const DictField *field = fields; *field->key; field++) {
        GVariant *packed = is_sparse && is_unset(field, value) ? NULL : pack_field(field, value);
        if (packed)
            g_variant_builder_add_value(builder,
                                        g_variant_new_dict_entry(g_variant_new_string(field->key),
                                                                 g_variant_new_variant(packed)));
    }
}

void dict_type_clear(const DictField *fields, void *value) {
    for (const DictField *field = fields; *field->key; field++) {
        if (field->kind == DICT_VALUE) {
            g_clear_pointer(&MEMBER(VALUE), g_variant_unref);
        } else if (field->kind == DICT_TEXTS || field->kind == DICT_BYTES_LIST) {
            g_free((void *)MEMBER(TEXTS));
            MEMBER(TEXTS) = NULL;
        }
    }
}
