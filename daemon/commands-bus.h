/* The methods that run a command. Both start a stopped workspace first. */
#pragma once

#include "common/cleanup.h"

int method_exec(sd_bus_message *message, void *workspace, sd_bus_error *unused);
int method_run(sd_bus_message *message, void *workspace, sd_bus_error *unused);
