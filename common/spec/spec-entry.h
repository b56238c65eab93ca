/* Entries of a spec's lists that have several parts: mounts, volumes, copies and initializers. */
#pragma once

#include "common/base/dict-type.h"
#include "common/spec/spec-keys.h"

/* A spec keeps it as a{ss}, which the reader takes too. */
#define INITIALIZER_STEP_FIELDS(F)                                                                 \
    F(TEXT, name, "name")                                                                          \
    F(TEXT, install, "install") /* shell text */                                                   \
    F(TEXT, ready, "ready")     /* shell text, or "" */                                            \
    F(TEXT, timeout, "timeout")
DICT_TYPE(InitializerStep, initializer_step, INITIALIZER_STEP_FIELDS)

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
bool initializer_step_parse(GVariant *input, GVariant **value, GError **error);
