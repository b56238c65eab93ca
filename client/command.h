/* Runs a command in a workspace as if it were this process. */
#pragma once

#include "common/cleanup.h"

typedef struct {
    const char *workspace; /* NULL for the current project's */
    char **argv;
    const char *cwd; /* or NULL */
    gboolean raw;
    gboolean agent;
    double timeout;
    const char *ssh_socket;  /* SSH_AUTH_SOCK inside, or NULL */
    bool forwards_ssh_agent; /* to that socket */
} Command;

/* Prints whatever Cordon has to say, and gives the exit status. */
int command_run(const Command *command);

/* The options that Workspace.Run takes too, in a builder of a{sv}. */
void command_describe(const Command *command, GVariantBuilder *options);
