/* The fields of the table's structs, for the two readers that fill them. */
#pragma once

#include "common/carry/table.h"

typedef enum { FIELD_LIST, FIELD_TEXT, FIELD_SWITCH, FIELD_RULES } FieldKind;
typedef struct Shape Shape;

typedef struct {
    const char *name;
    size_t offset;
    FieldKind kind;
    const Shape *shape; /* of each rule */
} Field;

struct Shape {
    const Field *fields; /* up to one with no name */
    size_t size;
    GDestroyNotify free;
};

extern const Shape row_shape, key_shape;

/* With each list empty. */
void *shape_new(const Shape *shape);
/* It must be there. */
const Field *shape_find(const Shape *shape, const char *name);

/* table-file.c */
bool rows_add_file(GPtrArray *table, const char *path, GError **error);

/* built-in.c */
extern const unsigned char built_in_words[];
void rows_add_built_in(GPtrArray *table);
