/* An entry of a list that is a mapping of known names to text. */
#pragma once

#include "common/base/cleanup.h"

/* Of each name's value, stripped; "" for one of `optional` that is left out. */
GStrv fields_read(GVariant *input, const char *const *names, const char *const *optional,
                  GError **error);

/* A floating a{ss}. */
GVariant *fields_to_variant(const char *const *names, char **values);
