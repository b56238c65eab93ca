/* Notices that nothing has run for workspace.idle-timeout. The daemon does the stopping, so that no
 * command which is on its way is lost. */
#pragma once

#include "daemon/keeper/service.h"

typedef struct Idle Idle;

Idle *idle_new(const Keeper *keeper, const Service *service);
/* Health checks do not count. */
void idle_set_commands_running(Idle *idle, bool are_running);
/* Starts or stops the timer, after anything that may have changed the service. */
void idle_update(Idle *idle);
void idle_reset(Idle *idle);
bool idle_has_timed_out(const Idle *idle);
