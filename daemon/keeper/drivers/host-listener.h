/* A keeper behind a door has no right to go back to the host's network. So it leaves a child there,
 * which makes the listeners for its published ports. */
#pragma once

#include "daemon/keeper/native/core.h"

/* Before the keeper leaves. */
bool host_listener_leave_child(GError **error);
/* The workspace ends with that child, if there is one. */
bool host_listener_watch(Keeper *keeper, GError **error);

/* A TCP listener. Sets errno on failure. */
int host_listener_open(const Address *address, unsigned port);
