/* cordon-held shows, applies and discards the changes that workspaces have made to protected files:
 * see common/wire/held.h. It is a worker in the user's store. */
#pragma once

#include "common/wire/held.h"

#define STORE "."
#define UNDO_FILE STORE "/last-apply"

typedef struct {
    char *name; /* in the store */
    char *below;
    char *path; /* on the host */
    Content host, copy;
    bool conflicts;   /* the host has changed it too */
    bool is_unlisted; /* a whole folder, which is too large or cannot be read */
} Change;

/* changes.c */

/* Of Change, sorted: those at or below any of the paths. */
GPtrArray *changes_find(const char *const *paths);
/* Stands for exactly these changes, so that what is applied is what was shown. */
char *changes_digest(const GPtrArray *changes);

/* diff.c */

/* Paths are shown from `top` where they lie in it. */
bool changes_print(const GPtrArray *changes, const char *top, bool only_summary, int to,
                   GError **error);

/* settle.c */

bool changes_apply(const GPtrArray *changes, bool force, GError **error);
bool changes_discard(const GPtrArray *changes, GError **error);
/* Takes back the last apply, if that was at or below one of the paths. */
bool changes_undo(const char *const *paths, GError **error);
