/* Runs a command in a workspace as if it were this process. */
#pragma once

#include "common/cleanup.h"

typedef struct {
    const char *workspace;
    char **argv;
    const char *cwd; /* or NULL */
    gboolean raw;
    gboolean agent;
    double timeout;
} Command;

/* Prints whatever Cordon has to say, and gives the exit status. */
int command_run(const Command *command);
