/* The drivers of the keeper that has no root. */
#pragma once

#include "daemon/keeper/driver.h"

extern const Driver driver_bubblewrap, driver_local, driver_podman, driver_docker,
    driver_kubernetes, driver_opensandbox;

/* For a probe: takes away those of these abilities that it still has, for this reason. */
void probe_lacks(Probe *probe, Abilities abilities, const char *reason);

/* For the keeper's `cgroup`: the path of that process's, or NULL if the plan has no limits. */
char *cgroup_with_limits(const Plan *plan, pid_t pid);

/* Leaves a child in the namespaces that the keeper is about to leave, which runs `serve` with a
 * socket as its standard input. Gives the other end; or -1, and sets errno. */
int child_leave_behind(const char *name, void (*serve)(const void *data), const void *data);
