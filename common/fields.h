/* An entry of a list that is a mapping of known names to text. */
#pragma once

#include "common/cleanup.h"

/* Of each name's value, stripped, or "" where it is left out. The first `required` must be there.
 */
GStrv fields_read(GVariant *input, const char *const *names, size_t required, GError **error);

/* A floating a{ss}. */
GVariant *fields_to_variant(const char *const *names, char **values);
