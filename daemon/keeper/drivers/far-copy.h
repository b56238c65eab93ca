/* For a driver whose workspace has copies of the user's folders: see helpers/review/copy.h. */
#pragma once

#include "daemon/keeper/driver.h"

bool mount_is_read_only_copy(const PlanMount *mount);

/* Gives the folder where that guest can write a mount's copy; or NULL, if it is to have none. */
typedef char *CopyPlace(const Plan *plan, const PlanMount *mount);

/* Brings the read-only copies up to date, through a guest that is not the commands'. */
bool far_copy_send_read_only(const Plan *plan, Spawner *guest, CopyPlace *place_of, GError **error);
/* And the writable ones, each at its destination. */
bool far_copy_send(Site *site, GError **error);

/* The member of a Driver. */
bool far_copy_exchange(Site *site, bool sends, GError **error);
