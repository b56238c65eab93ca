/* A standby is a child of the keeper that has confined itself for the next command, before anyone
 * has asked for one. That is a third of a short command's time.
 *
 * It has the command's cgroup, namespaces, filter and ids, but it waits outside the workspace's PID
 * namespace, so nothing inside can see or signal it. Given a command, it starts a process in that
 * namespace, which is the keeper's child too, and ends. */
#pragma once

#include "daemon/keeper/native/core.h"

typedef struct {
    int channel, far_end;
    int successor;
    GStrv environment;
} Standby;

/* NULL if there is no descriptor left. */
Standby *standby_new(const Keeper *keeper);
void standby_free(Standby *standby);

/* For a new child of root that is in the host's PID namespace, and in the command's cgroup. It
 * becomes `program`, which is STANDBY_PROGRAM. */
G_NORETURN void standby_enter(const Standby *standby, const Keeper *keeper, const Entry *entry,
                              int program);
/* The command then waits for its start signal on the channel. False if it is too long for a
 * standby, or that is not ready or has ended. */
bool standby_give(Standby *standby, const Plan *plan, const Entry *entry);
/* The command's process, or 0 while there is none. */
pid_t standby_successor(const Standby *standby);
