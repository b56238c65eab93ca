/* What `diff`, `apply` and `run --review` share. */
#pragma once

#include <stdio.h>

#include "client/daemon.h"
#include "client/remote.h"

/* To stdout or stderr. */
bool review_print(const Remote *workspace, bool only_summary, FILE *to, bool *has_changes,
                  GError **error);

/* Ends a run: shows the summary, and asks what to do. False if the workspace must stay. */
bool review_conclude(const Remote *workspace);
