/* git makes the patch, from two trees of only the changed files. */
#pragma once

#include "common/base/cleanup.h"

/* Paths are shown from `top` where they lie in it. */
bool changes_print(const GPtrArray *changes, const char *top, bool only_summary, int to,
                   GError **error);
