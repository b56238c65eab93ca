/* Changes to a workspace's network that take effect while it runs, and last. */
#pragma once

#include "daemon/engine/core/operation.h"
#include "daemon/engine/life/lifecycle.h"

int method_change_network(sd_bus_message *message, void *workspace, sd_bus_error *unused);

/* Brings a running workspace's network in line with the administrator's file. */
void network_refresh(Workspace *workspace, OperationFunc done, void *data);

/* A step: gives a running workspace the operation's `network`. */
void network_tell_keeper(Operation *operation);
