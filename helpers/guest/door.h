/* In a container: makes a user namespace that maps only the guest's own ids, and a mount namespace
 * that it owns. The same user outside owns it, so the keeper can join it with no privilege. */
#pragma once

#include "common/wire/guest-messages.h"

/* Gives the answer its descriptors, or an errno. Only before the first command. */
void door_open(const Frame *question, Frame *answer);

/* A user namespace, and one other that it owns. */
typedef struct {
    GuestIds ids;
    int kind;
    const char *name;            /* in /proc/PID/ns */
    bool (*finish)(Frame *made); /* runs in them, and may add descriptors; or NULL */
} DoorShape;

/* `answer` gets their descriptors, or an errno as its value. */
void door_make(DoorShape shape, Frame *answer);
