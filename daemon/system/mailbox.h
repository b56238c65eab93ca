/* A run's scanner leaves its watches for the next run's: see helpers/scanner/handover.h. The two
 * need not live at the same time, so the daemon holds a socket for each owner, in whose queue they
 * wait. It never reads that queue. */
#pragma once

#include "daemon/engine/core/host.h"

/* To the keeper of that id, once it has started. If that fails, its scanner only has more to do. */
void mailbox_send(uid_t owner, const char *id);
