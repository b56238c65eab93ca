/* What becomes of each ref that the workspace has moved. It moves on the host only if the host has
 * left it alone, or if only other reviews have moved it and git can merge the two. Otherwise its
 * commits arrive under refs/cordon/. */
#pragma once

#include "common/base/cleanup.h"

typedef struct {
    char *name, *id;   /* in the workspace */
    char *hosts;       /* its id on the host, or NULL */
    char *target;      /* what the host's becomes: the same id, or a merge */
    const char *aside; /* why it goes under refs/cordon/ instead; or NULL */
} Move;

/* Decides what becomes of each ref, and of the changes that commits hold. It changes nothing. */
bool commits_plan(GError **error);
/* Whether the host's tree gets the workspace's files as they are, so that they need each other. */
bool commits_go_with_files(void);
/* A line for each new commit, and for each branch that has moved. */
GStrv commits_describe(void);
bool commits_move_any(void);
bool commits_import(GError **error);
/* What the plan does to the host's repository, for journal_replay(); NULL if nothing. */
GVariant *commits_journal(void);
void commits_report(void);
