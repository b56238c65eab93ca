/* Guards against a stranger's project file: what it asks beyond the defaults, and beyond what was
 * last approved for that folder, needs the user's yes. */
#pragma once

#include "client/project/project-file.h"
#include "client/project/project.h"

/* Of (sss): key, source or value, options. `spec` has its sources resolved, and `own` is what the
 * user has set elsewhere. Floating. */
GVariant *approval_needed(const Spec *spec, const Spec *own, const char *folder);

/* Whether an item of approval_needed() is no wider than one in `approved`. */
bool approval_covers(GVariant *approved, GVariant *item);

/* A line for each item that has not been approved for this project, each after a newline. */
char *approval_lacking(const Project *project, GVariant *needed, const char *callers_home);

bool approval_get(const Project *project, GVariant *needed, const char *callers_home,
                  GError **error);
