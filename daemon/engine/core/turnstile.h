/* Lets only so many things run at once, for each uid and in all; the rest wait their turn. */
#pragma once

#include "daemon/engine/core/quota.h"

typedef struct {
    Quota running;
    unsigned total_limit;
    GQueue waiting;
    bool admitting;
} Turnstile;

/* Calls `run` now or later. Each call to it must be followed by one turnstile_leave(). */
void turnstile_enter(Turnstile *turnstile, uid_t uid, void (*run)(void *data), void *data);
void turnstile_leave(Turnstile *turnstile, uid_t uid);
