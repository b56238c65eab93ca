/* Reads the text in a value, whichever key it is for. */
#pragma once

#include "common/base/cleanup.h"

/* The kernel takes 128 KiB in one argument or variable. */
enum { VALUE_TEXT_MAX = 64 * 1024 };

/* One value, as it would be typed. */
char *value_text(GVariant *input, GError **error);
bool value_check_path(const char *path, GError **error);

/* For a mapping of known names to text. Gives each name's value, stripped; "" for one of `optional`
 * that is left out. */
GStrv fields_read(GVariant *input, const char *const *names, const char *const *optional,
                  GError **error);

/* A floating a{ss}. */
GVariant *fields_to_variant(const char *const *names, char **values);
