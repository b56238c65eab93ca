/* Checks one value of a key, and gives it its stored type. The input may be that type already, or
 * text as it would be typed in the project file. */
#pragma once

#include "common/spec/spec-keys.h"

/* For a list, `input` is one entry. Gives a floating reference. */
bool value_parse(const Key *key, GVariant *input, GVariant **value, GError **error);
