/* The one gate that every method call passes, property reads included. It holds a call on
 * another user's object until polkit has allowed it. A held call is dispatched again, so its
 * handler always sees the present state. */
#pragma once

#include "common/base/cleanup.h"

bool bouncer_install(GError **error);

/* Whether the call being handled may touch other users' things. If not, the bouncer has taken the
 * call, and the handler must return 1. */
bool bouncer_admits_to_others(sd_bus_message *message);
