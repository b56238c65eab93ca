/* Root's keeper starts each command itself, in a cgroup of its own. */
#pragma once

#include "daemon/keeper/native/cgroups.h"
#include "daemon/keeper/spawner.h"

/* `init` is read once there is a loop. */
Spawner *native_spawner_new(const Keeper *keeper, Cgroups *cgroups, const pid_t *init);
