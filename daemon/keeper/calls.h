/* Without sandbox.nesting, a command's filter asks the keeper about each call that it refuses. The
 * answer is no, but the caller can then be told what was refused. socketcall.h has the exception.
 * Behind a door it also tells of writes, with nesting or without: see drivers/intents.h. */
#pragma once

#include "daemon/keeper/native/core.h"
#include "daemon/keeper/notes.h"

typedef struct Calls Calls;

Calls *calls_new(const Keeper *keeper, Notes *notes);
bool calls_watch(Calls *calls, GError **error);
/* From a command's first process. */
void calls_hand_over(const Calls *calls, const char *command, int listener);
