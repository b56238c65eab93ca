/* What `create` and `sandbox` share: settings from flags, the owner, and making the workspace. */
#pragma once

#include "client/daemon.h"
#include "common/account.h"
#include "common/spec.h"

typedef struct {
    const char *name;
    const char *path; /* the second argument, or NULL */
    gboolean force;
    gboolean yes;
    Spec *spec; /* from the flags */
    Account *caller;
    Account *owner;
    Remote workspace; /* its path is set if it exists already */
} Draft;

/* Ends the program on bad usage. With `takes_path`, PATH stands in place of --project. */
void draft_parse(Draft *draft, int argc, char **argv, bool takes_path);

/* Settles the owner, resolves the flags' paths, and refuses a name that is taken. `project` is
 * canonical, or NULL. */
bool draft_prepare(Draft *draft, const char *project, GError **error);

/* Creates the workspace from `spec`, or applies `spec` to it, and follows its setup. */
bool draft_submit(Draft *draft, Spec *spec, GError **error);

void draft_clear(Draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)
