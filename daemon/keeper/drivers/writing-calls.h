/* The system calls by which a command writes to a name. The filter tells the keeper of each, and
 * then lets it through: intents.h says why. */
#pragma once

#include <linux/seccomp.h>

#include "common/base/cleanup.h"

/* With the places of its arguments, or -1. */
typedef struct {
    int number;
    int folder, path, flags, mode;
} WritingCall;

/* NULL for any other call. */
const WritingCall *writing_call_find(const struct seccomp_data *call);

/* Rewrites a file of filter_compile(), so that it tells of them. */
bool writing_calls_add_to_filter(int file, GError **error);
