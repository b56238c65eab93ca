/* Records an apply, and takes it back. */
#pragma once

#include "common/base/cleanup.h"

/* Copies what the selected changes would replace. */
bool undo_prepare(GError **error);
/* Makes that the apply to take back. `refs` is commits_journal()'s. */
bool undo_begin(GVariant *refs, GError **error);
/* Notes what has in fact been applied. Gives a folder for what leaves the layer. */
int undo_end(bool with_refs);
/* Copies the record from a workspace's files to the user's store, where it outlasts the workspace.
 * It gets an empty layer beside it, and a link to the project. */
bool undo_keep(const char *files, const char *store, const char *project, GError **error);
bool undo_run(GError **error);
