/* What a workspace needs from the host for git to work in its project. */
#pragma once

#include "common/spec.h"

/* If the project is a linked worktree or a submodule, adds a mount of its repository. */
bool repository_add_mount(Spec *found, const char *project, bool read_only, GError **error);

/* Adds the caller's name and address, and protects the hooks that the caller's own settings name.
 * `project` may be NULL. */
bool repository_add_settings(Spec *found, const char *project, GError **error);
