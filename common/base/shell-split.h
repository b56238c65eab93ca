/* Reads as much of bash's grammar as it takes to list the simple commands in some text. */
#pragma once

#include "common/base/cleanup.h"

typedef struct {
    GPtrArray *words;  /* without their quotes, and without redirections */
    guint certain;     /* how many come before the first that the shell would expand */
    bool has_variable; /* or braces, which unlike a file pattern can become anything */
} ShellPart;

/* Of ShellPart. `obstacle` names the first thing that hides what would run; otherwise it is
 * NULL. */
GPtrArray *shell_split(const char *text, const char **obstacle);
