/* Absolute paths, compared by whole components. */
#pragma once

#include "common/base/cleanup.h"

/* What follows `folder` in `path`, without a leading slash: "" if they are equal, and NULL if
 * `path` lies elsewhere. */
const char *path_below(const char *path, const char *folder);

static inline bool path_is_within(const char *path, const char *folder) {
    return path_below(path, folder) != NULL;
}

/* Within one of the folders, and not merely that folder itself. */
bool path_is_below_any(const char *path, char *const *folders);
/* Moves a path from below `from` to below `to`; NULL if it lies elsewhere. */
char *path_rebase(const char *path, const char *from, const char *to);

/* Absolute, with no ".", ".." or needless slash. */
bool path_is_normal(const char *path);

/* For a file of the host's that a caller names. */
bool path_check_absolute(const char *path, GError **error);

/* Makes `path` normal without reading the disk: "~" is `home`, and a relative one starts at
 * `base`. */
char *path_expand(const char *path, const char *home, const char *base);

/* Resolves the links in as much of an absolute path as exists. */
char *path_resolve(const char *path);
/* The same, but NULL unless all of it exists. */
char *path_resolve_existing(const char *path);
/* As the first, but NULL if one of those links lies in `untrusted`, a canonical folder or NULL. */
char *path_resolve_outside(const char *path, const char *untrusted);
