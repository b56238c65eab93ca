/* Asks polkit, without blocking and on a connection of its own: the bus allows a connection only
 * 128 open calls, and password prompts must not crowd out calls to systemd. */
#pragma once

#include "daemon/engine/core/host.h"

void polkit_check(const Call *call, const char *const *actions, DoneFunc done, void *data);
