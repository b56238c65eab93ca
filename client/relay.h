/* Connects this process's standard descriptors and signals to a command's pipes. */
#pragma once

#include "common/exec.h"

typedef struct {
    int near[EXEC_FD_COUNT]; /* -1 where nothing needs relaying */
    int far[EXEC_FD_COUNT];
} Relay;

#define RELAY_INIT                                                                                 \
    {                                                                                              \
        {-1, -1, -1, -1, -1}, {                                                                    \
            -1, -1, -1, -1, -1                                                                     \
        }                                                                                          \
    }

bool relay_open(Relay *relay, GError **error);

/* Once `far` has been sent. Returns when the command has ended. `error` may not be NULL. */
bool relay_run(Relay *relay, ExecReport *report, GError **error);

void relay_clear(Relay *relay);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Relay, relay_clear)
