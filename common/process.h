#pragma once

#include "common/cleanup.h"

/* Runs a program to its end. Gives its output, or NULL if it failed; its errors are not shown.
 * `environment` may be NULL, for this process's own. */
GBytes *process_run(const char *const *argv, const char *const *environment, const void *input,
                    size_t size);
