/* The verbs. `cordon` runs exec itself, and hands the rest to cordon-verbs, so that the hot path
 * loads no library that it does not need. */
#pragma once

#include <stdio.h>

#include "common/cleanup.h"

/* clang-format off */
#define VERBS(X) \
    X(run,     "-- COMMAND...",      "Run a command in a throwaway workspace around this project") \
    X(explain, "[PATH|NAME]",        "Show what a workspace may read, write and reach, and why") \
    X(doctor,  "",                   "Try what Cordon needs of this machine") \
    X(sandbox, "NAME [PATH]", "Make a workspace from a project's .cordon.yaml") \
    X(create, "NAME", "Make a workspace from flags") \
    X(exec, "NAME -- COMMAND...", "Run a command in a workspace") \
    X(ls, "", "List your workspaces") \
    X(status, "NAME", "Show a workspace's boundary, usage, service and health") \
    X(logs, "NAME", "Show a workspace's events and its service's output") \
    X(net, "ACTION NAME [RULE...]", "log, suggest, allow or deny a workspace's destinations") \
    X(port, "NAME [PORT...]", "Publish a workspace's port on the host, or list those that are") \
    X(secret, "ACTION [NAME]", "set, ls or rm a key that stays outside workspaces") \
    X(start, "NAME", "Start a workspace and its service") \
    X(stop, "NAME", "Stop a workspace; its homes and volumes are kept") \
    X(restart, "NAME", "Stop a workspace and start it again") \
    X(rm, "NAME", "Remove a workspace and its homes; its project and volumes are kept")
/* clang-format on */

/* argv[0] is the verb. Each returns the exit status. */
#define DECLARE_VERB(name, arguments, summary) int verb_##name(int argc, char **argv);
VERBS(DECLARE_VERB)

typedef struct {
    const char *name;
    const char *arguments;
    const char *summary;
} Verb;

const Verb *verb_find(const char *name);
void verbs_print_help(FILE *to);
void verb_complain_unknown(const char *name);

/* Prints the error, if there is one, and gives the exit status. */
int verb_result(const GError *error);
