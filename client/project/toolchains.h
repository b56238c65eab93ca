/* Finds the installations behind the caller's PATH. It only looks: nothing is run. */
#pragma once

#include "common/spec/spec.h"

typedef struct {
    const char *home;
    const char *project; /* or NULL */
    const char *workdir; /* where the project is inside */
    const char *program; /* that is to be run, or NULL */
    const Spec *spec;    /* the settings so far */
} ToolchainQuery;

/* Adds mounts, links, PATH entries and variables to `found`. */
bool toolchains_find(const ToolchainQuery *query, Spec *found, GError **error);
