/* Runs a workspace's health check, and acts on its results. */
#pragma once

#include "daemon/engine/core/workspace.h"

/* Both give NULL for a workspace with no check. Resuming goes on from an earlier daemon's state.
 * `restart_service` is called when too many checks have failed, and may free the Health. */
Health *health_start(Workspace *workspace, void (*restart_service)(Workspace *workspace));
Health *health_resume(Workspace *workspace, void (*restart_service)(Workspace *workspace));
void health_free(Health *health);
