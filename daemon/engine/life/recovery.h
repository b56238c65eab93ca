/* What a starting daemon does about the workspaces that it finds. */
#pragma once

#include <stdbool.h>

/* Loads the stored workspaces, finds their keepers, and then calls `ready`. */
void recovery_start(void (*ready)(void));
/* Whether it is an auto-start workspace whose turn is still to come. */
bool recovery_will_start(const char *id);
