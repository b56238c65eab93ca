/* The engine ends when nothing needs it. Workspaces, their commands and services go on without
 * it. */
#pragma once

#include "common/base/cleanup.h"

void retirement_watch(void);
void retirement_count_callers(int change);

/* Whether a new engine could take over now, from one whose only caller asks. */
bool retirement_is_harmless(void);
void retirement_begin(void);
