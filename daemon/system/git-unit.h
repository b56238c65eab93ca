/* The unit that holds the keys for one git step: see common/wire/git-exchange.h. */
#pragma once

#include "daemon/engine/core/workspace.h"

/* Gives the unit's name, and the socket for the step's other half. If the unit cannot start, that
 * half finds the socket closed. */
char *git_unit_start(const Workspace *workspace, const char *action, int *socket, GError **error);
