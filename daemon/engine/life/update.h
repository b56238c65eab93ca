/* New settings for a workspace, with no restart and no setup. */
#pragma once

#include "daemon/engine/core/operation.h"

/* Takes `spec`. What can take effect at once does, all of it or none. `later` gets the names of the
 * keys that a running workspace takes only at its next start. */
void update_start(Workspace *workspace, Spec *spec, GPtrArray *later, OperationFunc done,
                  void *data);
