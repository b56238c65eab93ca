/* Checks one value of a key, and gives it its stored type. The input may be that type already, or
 * text as it would be typed in the project file. */
#pragma once

#include "common/spec-keys.h"

/* For a list, `input` is one entry. Gives a floating reference. */
bool value_parse(const Key *key, GVariant *input, GVariant **value, GError **error);

typedef struct {
    bool read_only;
    bool owner;
    bool shared;
} MountOptions;

bool mount_options_parse(const char *text, MountOptions *options, GError **error);
