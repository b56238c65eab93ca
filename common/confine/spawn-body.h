/* Reads a command as sandbox_pack() has written it, for the guest and for a standby. It needs only
 * the C library. */
#pragma once

#include "common/confine/launch.h"
#include "common/wire/guest-messages.h"

typedef struct {
    GuestSpawn asked;
    Session session;
    Program program;
    const char *member;
} SpawnBody;

/* It points into the bytes. False if they are not sound. */
bool spawn_body_read(const void *bytes, size_t size, SpawnBody *body);
