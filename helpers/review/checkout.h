/* The workspace's files are its commits' and its uncommitted changes together. When the host's
 * HEAD is no longer where the workspace started, the two kinds must part: the host's tree may only
 * follow the host's own branch. */
#pragma once

#include "common/base/cleanup.h"

/* Each id may be NULL, for no commit. */

/* Changes the plan so that the host's tree goes from one commit to the other, if no work is in the
 * way. `own` is the commit that the workspace's files are on. */
bool checkout_follow(const char *from, const char *to, const char *own);
typedef enum {
    COMMITS_ARRIVE,    /* on the branch that the host is on */
    COMMITS_WAIT,      /* to be merged into it */
    COMMITS_ELSEWHERE, /* on another branch */
} CommitsOutcome;
/* Keeps out of the host's tree what the workspace's commits since `base` hold. */
bool checkout_withhold(const char *base, const char *own, CommitsOutcome outcome, GError **error);
