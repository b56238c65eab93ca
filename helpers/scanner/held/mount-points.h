#pragma once

#include "common/wire/held.h"
#include "helpers/scanner/state/scan.h"

/* Gives whether the host has one now. */
bool mount_point_make(Held *held);
/* Keeps other workspaces from removing it, if it has one, until mount_points_leave(). */
void mount_point_use(const Held *held);
/* Only if it is still empty. */
void mount_point_remove(Held *held);
void mount_points_leave(void);

/* After a file has gone, as git does. */
void remove_empty_folders_above(const char *path, const char *limit);
