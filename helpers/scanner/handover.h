/* A run's scanner leaves its survey, with the watches, for the next run in that project. That one
 * then walks only the folders in which something has happened.
 *
 * The watches stay in place in between, and the kernel queues their events, so nothing is missed. A
 * survey is taken only for the same rules and the same mounts, and says nothing but "no rule names
 * anything here". It waits in the owner's mailbox, a socket that no workspace can reach. */
#pragma once

#include <stdbool.h>

/* Whether the keeper has given it the means. */
bool handover_is_possible(void);
/* Before any watch is added. */
void handover_take(void);
/* No event may be read after this. */
void handover_leave(void);
