/* The names that users choose, the ids that Cordon makes, and the units named after those. A unit's
 * name is public, so it never holds a user's text. */
#pragma once

#include <sys/types.h>

#include "common/base/cleanup.h"

enum { NAME_MAX_LENGTH = 63, ID_LENGTH = 12 };

/* `what` is a word such as "workspace". */
bool name_check(const char *what, const char *name, GError **error);
bool variable_name_check(const char *name, GError **error);
bool fail_name_taken(const char *name, GError **error);
/* `users` are the workspaces' names, as one text. */
bool fail_volume_in_use(const char *name, const char *users, GError **error);

char *id_new(void);
bool id_is_valid(const char *id);

char *unit_owner_slice(uid_t owner);
char *unit_slice(uid_t owner, const char *id);
char *unit_keeper(const char *id);
char *unit_service(const char *id);
/* `type` is "socket" or "service". */
char *unit_gate(const char *id, const char *type);
