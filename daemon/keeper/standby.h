/* A standby is a child of the keeper that has confined itself for the next command, before anyone
 * has asked for one. That is half of a short command's time.
 *
 * It has the command's cgroup, namespaces, filter and ids, but it waits outside the workspace's PID
 * namespace, so nothing inside can see or signal it. Given a command, it passes its memory on to a
 * new process in that namespace, which is the keeper's child too, and ends. */
#pragma once

#include "daemon/keeper/native/core.h"

/* Shared memory, in which the kernel notes the id of that process before it runs. So the keeper
 * learns it however the standby ends. NULL if there is no room. */
pid_t *standby_new_successor(void);
void standby_free_successor(pid_t *successor);

/* For a new child of root that is in the host's PID namespace, and in the command's cgroup. It ends
 * when the other side of `channel` is closed. */
G_NORETURN void standby_wait(const Keeper *keeper, const Entry *entry, int channel,
                             pid_t *successor);
/* The command then waits for its start signal on `channel`. False if the standby has ended. */
bool standby_give(int channel, const Entry *entry);
