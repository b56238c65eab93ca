/* Version 0.1.0 recorded only when a layer began. An imported layer has not even that. */
#pragma once

#include "common/base/cleanup.h"

bool times_exist(void);
/* Whether the project's path has surely been as it is since then. */
bool times_vouch_for(const char *path);
bool times_vouch_for_refs(void);
void times_remove(void);
