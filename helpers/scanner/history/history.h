/* Which versions of a file are the host's own.
 *
 * A workspace can write the repository's refs and objects, so neither says who made a commit. The
 * scanner therefore compares the refs whenever a workspace starts or stops running commands, and
 * keeps a record outside the project. What appeared while no workspace ran is the host's. All else
 * is the workspace's, and so is everything in doubt. */
#pragma once

#include "helpers/scanner/state/scan.h"

typedef struct {
    gint64 began_at;     /* no workspace had run here before, in seconds */
    GPtrArray *roots;    /* commits and tags that the host's refs have had, the newest last */
    GHashTable *foreign; /* commits that are not known to be the host's */
    GHashTable *tips;    /* what the refs had when they were last compared */
} History;

void history_follow(const char *common);
/* For a repository that is not followed: whatever it has at the next comparison is a
 * workspace's. */
void history_doubt(const char *common);
/* Takes that back for one that has gone, so that a test suite's repositories leave nothing. */
void history_forget_doubt(const char *common);
bool history_is_followed(const char *common);
/* Whether anything runs in the workspace from now on. */
void history_set_busy(bool is_busy);
/* Up to date; NULL for a repository that is not followed. */
History *history_load(const char *common);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)
