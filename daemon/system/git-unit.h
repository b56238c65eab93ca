/* The unit that holds the keys for one git step: see common/wire/git-exchange.h. */
#pragma once

#include "daemon/engine/core/workspace.h"

char *git_unit_start(const Workspace *workspace, const char *action, int *socket, GError **error);
