#pragma once

#include "daemon/engine/core/operation.h"

/* A step that runs sandbox.on-start. Its failure ends the operation, and leaves the workspace
 * up. */
void on_start_run(Operation *operation);
