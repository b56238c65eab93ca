/* Signals. Everyone on the bus can hear them, so they carry only state and health words; sd-bus's
 * own versions would send every property. Each consumes its floating argument. */
#pragma once

#include "daemon/engine/core/workspace.h"

void broadcast(const char *path, const char *interface, const char *member, GVariant *values);
void broadcast_added(const char *path, const char *interface, GVariant *properties);
void broadcast_changed(const char *path, const char *interface, GVariant *properties);
void broadcast_removed(const char *path, const char *interface);

/* Broadcasts whichever of the state and the health has changed. */
void workspace_announce(Workspace *workspace);
void workspace_announce_added(Workspace *workspace);
void workspace_announce_removed(Workspace *workspace);
