/* The refs of the host, of the workspace and of the base. */
#pragma once

#include "common/base/process.h"

/* Of ids, by name. Besides, "HEAD" has its commit, BRANCH the name of its branch, and each stash
 * is STASH and its id. */
typedef GHashTable Refs;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Refs, g_hash_table_unref)
#define BRANCH "BRANCH"
#define STASH "refs/stash@{"

static inline const char *refs_get(Refs *refs, const char *name) {
    return refs && name ? g_hash_table_lookup(refs, name) : NULL;
}

Refs *refs_of_host(GError **error);
/* Empty if the workspace has removed its repository. */
Refs *refs_of_workspace(GError **error);
/* NULL if it is not known. Where an older layer's times tell it, it is saved. */
Refs *refs_of_base(void);
/* Gives the workspace its own copy of them, unless it has changed the one that it has. */
bool refs_freeze(GError **error);
/* Takes that copy away, if the workspace has not changed it. */
bool refs_thaw(void);
/* Starts git ls-files on the host's index, to tell which files are as it has them. */
Started refs_list_index(void);
