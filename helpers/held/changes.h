/* Finds the held changes in the user's store, which is the current folder. */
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

/* Of Change, sorted: those at or below any of the paths. */
GPtrArray *changes_find(const char *const *paths);
/* Stands for exactly these changes, so that what is applied is what was shown. */
char *changes_digest(const GPtrArray *changes);
