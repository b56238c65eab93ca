/* The job that makes a newly built workspace ready: home skeletons, copies, initializers, setup,
 * and then the service. Every step is a command inside the workspace, as the owner. */
#pragma once

#include "daemon/engine/core/workspace.h"

/* A throwaway workspace has no step to run, if all it would do is fill a kept home again. */
bool provision_is_needless(const Record *record, const Plan *plan);

void provision_start(Workspace *workspace);

/* Does nothing if no such job is running. */
void provision_interrupt(Workspace *workspace, const char *why);
