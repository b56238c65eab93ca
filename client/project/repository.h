/* What a workspace needs from the host for git to work in its project. */
#pragma once

#include "common/base/process.h"
#include "common/spec/spec.h"

/* If the project is a linked worktree or a submodule, adds a mount of its repository. */
bool repository_add_mount(Spec *found, const char *project, bool read_only, GError **error);

/* Starts git, to read the caller's own settings. `project` may be NULL. */
Started repository_ask_for_settings(const char *project);

/* From its answer, adds the caller's name and address, and protects the hooks that are named. */
bool repository_add_settings(Spec *found, Started *git, GError **error);
