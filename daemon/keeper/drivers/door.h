/* A door is a user namespace that has only the user's own uid and gid. A keeper that joins it has
 * every capability there, and builds the workspace with the same code as root's keeper. It can
 * never leave again. */
#pragma once

#include "daemon/keeper/driver.h"

/* What needs one. */
#define ABILITIES_OF_DOOR                                                                          \
    (ABILITY_GATE | ABILITY_AGENT | ABILITY_REVIEW | ABILITY_CARRY | ABILITY_LIVE_FILES |          \
     ABILITY_STACKS)

typedef struct {
    int users; /* -1 if the keeper has those capabilities already */
    /* One of these is -1. */
    int container; /* the mount namespace of a container in which the guest runs */
    int guest;     /* a socket, for a guest that is to be the workspace's init */
} Door;

/* Work in a child that enters, so that the caller stays outside. */
typedef bool DoorWork(const void *data, GError **error);
typedef struct {
    pid_t pid;
    int report;
} DoorWorker;

DoorWorker door_work_begin(int users, DoorWork *work, const void *data);
bool door_work_finish(DoorWorker worker, GError **error);

/* Enters, builds the views and starts the scanner. It takes none of the descriptors. */
bool door_build(Site *site, Door door, GError **error);

/* container-image.c */
StageContainer container_image_stage;

/* door-probe.c. Fails if no views can be built there, and takes away what else fails. */
bool door_probe(Probe *probe, int users, GError **error);
