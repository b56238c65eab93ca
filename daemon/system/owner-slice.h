/* An owner's slice carries the ceiling for all of that owner's workspaces, and exists only while
 * one of them does. Changes to it run one at a time: a start that met a slice on its way out would
 * end up in a new one with no ceiling. */
#pragma once

#include <sys/types.h>

#include "daemon/system/systemd.h"

/* For what is in the slice but is no workspace, such as a spare. They take effect at the next
 * sync. */
void owner_slice_hold(uid_t owner);
void owner_slice_release(uid_t owner);

/* Makes the slice match the policy, and whether it is held or has a workspace's units. */
void owner_slice_sync(uid_t owner, DoneFunc done, void *data);
