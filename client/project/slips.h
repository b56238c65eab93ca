/* Refuses what a person typed, in a file or a flag, if it cannot mean what it looks like and would
 * so leave the boundary wider. It is apart from the spec's own checks, since stored records and
 * D-Bus programs may hold such values. */
#pragma once

#include "common/spec/spec.h"

/* `text` is a single value, or one entry of a list. `folder` is the project's. It adds strings to
 * `warnings`, for what has two plausible meanings. */
bool slips_check(KeyId id, const char *text, const char *folder, GPtrArray *warnings,
                 GError **error);

/* For a pattern that names a file by its absolute path inside the workspace. */
bool slips_check_paths_inside(const Spec *spec, const char *folder, GError **error);

/* spec_set_text(), for a flag. It prints its warnings. */
bool slips_set_flag(Spec *spec, KeyId id, const char *text, GError **error);
