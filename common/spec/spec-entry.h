/* An entry of mounts, volumes or copy: a source, a destination and perhaps options. */
#pragma once

#include "common/spec/spec-keys.h"

typedef struct {
    bool read_only;
    bool owner;
    bool shared;
} MountOptions;

bool mount_options_parse(const char *text, MountOptions *options, GError **error);

/* The parts of a mount, volume or copy. They point into `entry`. */
typedef struct {
    const char *source;
    const char *destination;
    const char *options;
} SpecEntry;

SpecEntry spec_entry(GVariant *entry);

/* value_parse() for these keys. */
bool spec_entry_parse(const Key *key, GVariant *input, GVariant **value, GError **error);
