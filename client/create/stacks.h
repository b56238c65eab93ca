/* Making a stack from a project file's `sandboxes`, and finding its members again. */
#pragma once

#include "client/create/draft.h"

/* `whole` has the stack's name, project and flags. */
bool stack_make(const Draft *whole, GPtrArray *entries, GError **error);

/* Of Remote: the one workspace that remote_open() finds, or else the members of the stack of that
 * name. `with_removed` includes those that the file no longer has. */
GPtrArray *stack_open(const char *name, bool with_removed, GError **error);
/* Whether that gave a stack's members. */
bool stack_is(const GPtrArray *workspaces, const char *name);
/* The volume at /shared. */
char *stack_volume(const char *name);
