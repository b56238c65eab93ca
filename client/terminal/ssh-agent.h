/* Leads connections from inside to the caller's ssh-agent, for as long as this process lasts. */
#pragma once

#include "common/base/cleanup.h"

bool ssh_agent_check(GError **error);
/* Takes the listening socket. */
void ssh_agent_forward(int listener);
