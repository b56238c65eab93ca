/* Runs cordon-carry while the views are built, and then hides the secrets that it has found. */
#pragma once

#include "daemon/keeper/native/core.h"

typedef struct {
    pid_t pid;
    int output;
} Carry;

/* In the host's PID namespace, once the homes are there. One that `waits` only reads, and changes
 * nothing until it is released. Until then it can be cancelled, as can one that never began. */
bool carry_begin(const Plan *plan, bool waits, Carry *carry, GError **error);
void carry_release(void);
void carry_cancel(Carry *carry);
bool carry_finish(const Keeper *keeper, Carry *carry, GError **error);
