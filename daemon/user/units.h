/* The members of Host that start and stop what the daemon has units for. */
#pragma once

#include "daemon/engine/core/host.h"

void units_start_keeper(const Plan *plan, DoneFunc done, void *data);
void units_start_gate(const Plan *plan, DoneFunc done, void *data);
/* Starts the process that holds the gate's socket again, if it has been killed. */
void units_revive_gate(const Plan *plan);
void units_start_service(const Plan *plan, DoneFunc done, void *data);
void units_stop(const char *unit, DoneFunc done, void *data);
void units_remove_elsewhere(const Workspace *workspace, DoneFunc done, void *data);
void units_stop_elsewhere(const Workspace *workspace, DoneFunc done, void *data);
