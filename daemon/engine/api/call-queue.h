/* The bus hands over everyone's calls in one line, in which a flood would hold up all the rest. So
 * each is taken off it at once and put in its caller's own line, and those are served in turns. */
#pragma once

#include "common/base/error.h"

void call_queue_start(void);

/* For each method call that the bus dispatches. If this is false the call has been taken, and comes
 * again when it is due. */
bool call_queue_is_due(sd_bus_message *message, uid_t *caller);

/* Has a call that was due before dispatched again. */
bool call_queue_resume(sd_bus_message *message, uid_t caller);
