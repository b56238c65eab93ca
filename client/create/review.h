/* What `diff`, `apply` and `run --review` share. */
#pragma once

#include <stdio.h>

#include "client/connect/daemon.h"
#include "client/connect/remote.h"

/* To stdout or stderr. */
bool review_print(const Remote *workspace, bool only_summary, FILE *to, bool *has_changes,
                  GError **error);

/* Whether the workspace is on another machine, and has a copy of the project that it can write. */
bool review_is_of_copy(const Remote *workspace);

/* Ends a run: shows the summary, and asks what to do. False if the workspace must stay. */
bool review_conclude(const Remote *workspace);

/* Held files. They fail with ERROR_NOT_FOUND if no change is held there. */

/* The folders that a workspace mounts, its project first; with no workspace, the current
 * project. */
GStrv review_folders(const Remote *workspace, bool *is_reviewed, GError **error);
/* `digest`, which may be NULL, gets what ApplyHeld takes as shown. */
bool review_print_held(const Remote *workspace, GStrv folders, bool only_summary, FILE *to,
                       char **digest, GError **error);
/* `arguments` is a floating tuple. */
bool review_call_held(const Remote *workspace, const char *method, GVariant *arguments,
                      GError **error);
/* At a terminal, shows what is held in a workspace's folders and asks what to do with it. */
void review_offer_held(const char *name);
