/* Cordon's own rows. Parsing their YAML would add several milliseconds to each start, so the build
 * turns it into words. Each ends with a NUL, and its first byte says what it is: ':' a name, '=' a
 * value, and '{' and '}' the ends of a mapping. A unit test compares this with the files'
 * reader. */
#include <string.h>

#include "common/base/quantity.h"
#include "common/carry/fields.h"

static const char *take(const char **at) {
    const char *word = *at;
    *at += strlen(word) + 1;
    return word + 1;
}

static void read_list(const char **at, GStrv *list) {
    size_t count = 0;
    for (const char *ahead = *at; *ahead == '='; take(&ahead))
        count++;
    *list = g_renew(char *, *list, count + 1);
    for (size_t i = 0; i < count; i++)
        (*list)[i] = g_strdup(take(at));
    (*list)[count] = NULL;
}

static void *read_mapping(const char **at, const Shape *shape) {
    void *value = shape_new(shape);
    for (take(at); **at == ':';) {
        const Field *field = shape_find(shape, take(at));
        void *member = G_STRUCT_MEMBER_P(value, field->offset);
        if (field->kind == FIELD_LIST)
            read_list(at, member);
        else if (field->kind == FIELD_TEXT && **at == '=')
            *(char **)member = g_strdup(take(at));
        else if (field->kind == FIELD_SWITCH && **at == '=')
            parse_switch(take(at), member, NULL);
        while (field->kind == FIELD_RULES && **at == '{')
            g_ptr_array_add(*(GPtrArray **)member, read_mapping(at, field->shape));
    }
    take(at);
    return value;
}

void rows_add_built_in(GPtrArray *table) {
    for (const char *at = (const char *)built_in_words; *at;) {
        const char *name = take(&at);
        CarryRow *row = read_mapping(&at, &row_shape);
        row->name = g_strdup(name);
        g_ptr_array_add(table, row);
    }
}
