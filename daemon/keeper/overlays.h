/* An overlay remembers what it has looked up, even that a file was missing. So those over the home
 * are made to forget before a command or the service starts, and the host's new downloads show.
 *
 * Only what runs inside looks anything up. So once all has ended, that is done for the next. */
#pragma once

#include "daemon/keeper/native/core.h"

typedef struct Overlays Overlays;

Overlays *overlays_new(const Keeper *keeper);
/* Before something starts, and once all its processes have ended. */
void overlays_enter(Overlays *overlays);
void overlays_leave(Overlays *overlays);
