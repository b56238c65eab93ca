/* Applies and discards. What an apply replaces is saved first, so that it can be taken back. */
#pragma once

#include "common/base/cleanup.h"

bool changes_apply(const GPtrArray *changes, bool force, GError **error);
bool changes_discard(const GPtrArray *changes, GError **error);
/* Takes back the last apply, if that was at or below one of the paths. */
bool changes_undo(const char *const *paths, GError **error);
