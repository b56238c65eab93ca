/* Version 0.1.0 recorded only when a layer began. An imported layer has not even that. */
#pragma once

#include "common/base/cleanup.h"

bool times_exist(void);
/* Whether the project's path has surely been as it is since then. */
bool times_show_unchanged(const char *path);
bool times_show_refs_unchanged(void);
void times_remove(void);
