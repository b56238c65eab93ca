/* Joins this workspace's network to that of each other member of its stack, by a pair of virtual
 * devices. There is no bridge and no forwarding, so nothing leads any further. */
#pragma once

#include "daemon/keeper/native/core.h"

/* `network` is the namespace of that running member. */
bool stack_link(const Keeper *keeper, const char *peer, int network, GError **error);
