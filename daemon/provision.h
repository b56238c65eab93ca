/* The job that makes a newly built workspace ready: home skeletons, copies, initializers, setup,
 * and then the service. Every step is a command inside the workspace, as the owner. */
#pragma once

#include "daemon/workspace.h"

void provision_start(Workspace *workspace);

/* Does nothing if no such job is running. */
void provision_interrupt(Workspace *workspace, const char *why);
