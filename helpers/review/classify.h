/* Sorts changes by the care that they need. Only the host's own files decide, since the workspace
 * could otherwise hide a change with a .gitignore. */
#pragma once

#include "common/base/cleanup.h"

bool changes_classify(GVariant *boundary, GError **error);
bool path_is_protected(const char *path);
bool path_runs_later(const char *path);
