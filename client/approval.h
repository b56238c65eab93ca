/* Guards against a stranger's project file: what it asks beyond the defaults, and beyond what was
 * last approved for that folder, needs the user's yes. */
#pragma once

#include "client/project-file.h"

/* Of (sss): key, source or value, options. `spec` has its sources resolved. Floating. */
GVariant *approval_needed(const Spec *spec, const char *folder);

/* Whether an item of approval_needed() is no wider than one in `approved`. */
bool approval_covers(GVariant *approved, GVariant *item);

bool approval_get(const Project *project, const Spec *spec, const char *callers_home, bool yes,
                  GError **error);
