/* A throwaway workspace is removed when the bus connection that made it ends. */
#pragma once

#include "daemon/engine/core/workspace.h"

/* Does nothing for a workspace that is meant to last. */
void throwaway_watch(Workspace *workspace);
