/* How to recognise each kind of toolchain, and what of it to open: data/toolchains.yaml. */
#pragma once

#include "common/base/cleanup.h"

typedef struct {
    char *name;
    GStrv provides; /* its other names in sandbox.toolchains */
    GStrv at, has;  /* which folders on the PATH are its */
    GStrv programs; /* or which programs */
    GStrv open;
    GStrv env; /* NAME=PATH */
} ToolchainRule;

/* Of ToolchainRule: the user's, then Cordon's. */
GPtrArray *toolchain_rules_load(const char *home, GError **error);

/* The first rule for a canonical folder of programs, or NULL. */
const ToolchainRule *toolchain_rule_for(const GPtrArray *rules, const char *folder);
