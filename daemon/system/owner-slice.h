/* An owner's slice carries the ceiling for all of that owner's workspaces, and exists only while
 * one of them does. Changes to it run one at a time: a start that met a slice on its way out would
 * end up in a new one with no ceiling. */
#pragma once

#include <sys/types.h>

#include "daemon/system/systemd.h"

/* Makes the slice match the policy, and whether the owner has a spare or a workspace `in_slice`. */
void owner_slice_sync(uid_t owner, SystemdFunc done, void *data);
