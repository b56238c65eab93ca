/* Finds the files with secret names in the toolchains and caches that a workspace is shown.
 *
 * An installation can have 100,000 files, so each has an index: what was found, and the change
 * times of its top folders. It is walked again only when one of those has changed, or after a day.
 */
#pragma once

#include "common/base/cleanup.h"

/* By the host's path, the text that shows in its place; or NULL. `table` is of CarryRow, and
 * `indexes` a folder of the owner's. `new_indexes` may be set even if it fails. */
GHashTable *secrets_find(GVariant *boundary, const GPtrArray *table, int indexes,
                         GHashTable **new_indexes, GPtrArray *warnings, GError **error);
/* The warnings name only what no index had, so these are saved only by a start that shows them.
 * `new_indexes` may be NULL. */
void secrets_save(int indexes, GHashTable *new_indexes);
