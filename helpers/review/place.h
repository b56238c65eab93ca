/* New contents are first staged in the project, where a full disk or a cancellation changes
 * nothing. Renames then put them in place. A change that has arrived is no change any more, so
 * after a crash the same command does the rest. */
#pragma once

#include "common/base/cleanup.h"

/* Each takes the selected changes. */

/* Changes nothing that the user has. */
bool place_stage(GError **error);
/* Refuses what the host has written since it was compared. */
void place_check_again(void);
/* Gives the number of changes that are now settled. */
unsigned place_commit(void);
void place_clear(void);
/* Says what was refused, and gives the number. */
unsigned place_report(const char *lead);
