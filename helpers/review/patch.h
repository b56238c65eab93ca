/* The diff. git makes it, from trees of only the changed files in a repository of this program's.
 * Lines that start with '#' say what a patch cannot; git apply skips them. */
#pragma once

#include "common/base/cleanup.h"

bool patch_write(int to, bool only_summary, GError **error);
