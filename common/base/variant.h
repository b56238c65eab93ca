/* GVariant is the one form of structured data: on the bus, in records and between processes. */
#pragma once

#include "common/base/cleanup.h"

/* A floating string of any bytes: see text_from_bytes(). */
GVariant *variant_new_text(const char *bytes);

/* The value inside any number of variants. Returns a full reference. */
GVariant *variant_unwrap(GVariant *value);

/* A string, number or boolean as a person would type it; NULL for anything else. */
char *variant_to_text(GVariant *value);

/* Adds to a builder of a{sv}. */
#define dict_put(builder, key, value) g_variant_builder_add(builder, "{sv}", key, value)
#define dict_add(builder, key, ...) dict_put(builder, key, g_variant_new(__VA_ARGS__))

#define DICT_BUILDER G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT)

/* For a key that comes from a table; a message has a type instead (dict-type.h). They give "" or
 * false for a missing key. */
const char *dict_string(GVariant *dict, const char *key);
/* Free the array, not its strings. */
const char **dict_strings(GVariant *dict, const char *key);
bool dict_bool(GVariant *dict, const char *key);
bool dict_has(GVariant *dict, const char *key);

/* Untrusted bytes are safe to read this way. Returns a full reference. */
GVariant *variant_from_bytes(const GVariantType *type, GBytes *bytes);

/* For a program's stdin, and the same from that program's side. They give -1 and NULL on
 * failure. */
int variant_in_memory(GVariant *value);
GVariant *variant_from_file(int fd, const GVariantType *type);
/* That maps the file. This copies it, for root, where a user could still change it after the
 * checks. */
GVariant *variant_copy_from_file(int fd, const GVariantType *type, size_t size_max);

/* Files in GVariant's text form, replaced atomically. */
GVariant *variant_load(const char *path, const GVariantType *type, GError **error);
bool variant_save(const char *path, GVariant *value, bool durable, GError **error);
