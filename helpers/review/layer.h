/* The overlay's own marks, and taking changes out of it while it is not mounted. Each step leaves a
 * layer that is sound, so that an interruption loses nothing. */
#pragma once

#include <sys/stat.h>

#include "common/base/cleanup.h"

bool layer_make_whiteout(int folder, const char *name);
bool layer_is_opaque(int layer, const char *path);
bool layer_make_opaque(int folder);
/* Leaves only the changes that are not settled. What it takes out goes to the folder `kept`. */
bool layer_tidy(bool restores, int kept, GError **error);
/* Puts that back, wherever the workspace has written nothing newer. */
bool layer_take_back(int kept, GError **error);
