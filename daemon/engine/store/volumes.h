/* Each user's named volumes. The daemon handles only their folders, never what is in them. */
#pragma once

#include "daemon/engine/core/job.h"

GPtrArray *volume_names(uid_t owner, GError **error);
/* The names of the workspaces that use it. */
GStrv volume_users(uid_t owner, const char *name);

/* The name must have passed name_check(). */
bool volume_create(uid_t owner, const char *name, GError **error);
/* The name is free at once, and the job deletes the files. */
Job *volume_remove(uid_t owner, const char *name, GError **error);
/* At the engine's start: the files of removals that were cut short. */
void volumes_clear_leftovers(void);
