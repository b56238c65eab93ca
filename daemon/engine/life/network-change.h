/* Changes to a workspace's network that take effect while it runs, and last. */
#pragma once

#include "daemon/engine/core/operation.h"

/* One of allow, deny, publish, unpublish, open-host-port and close-host-port. */
typedef struct NetworkChange NetworkChange;

const NetworkChange *network_change_find(const char *name, GError **error);
/* Checks a list of entries for it, and gives them as network_change() takes them. */
Spec *network_change_parse(const NetworkChange *change, GVariant *entries, GError **error);
/* Takes `entries`. */
void network_change(Workspace *workspace, const NetworkChange *change, Spec *entries, DoneFunc done,
                    void *data);

/* Brings a running workspace's network in line with the administrator's file. */
void network_refresh(Workspace *workspace, OperationFunc done, void *data);

/* A step: gives a running workspace the operation's `network`. */
void network_tell_keeper(Operation *operation);
