/* Runs cordon-carry while the views are built, and then hides the secrets that it has found. */
#pragma once

#include "daemon/keeper/native/core.h"

typedef enum { CARRY_LOADS, CARRY_READS, CARRY_WRITES } CarryStep;

typedef struct {
    pid_t pid;
    int output;
    CarryStep allowed;
} Carry;

/* In the host's PID namespace, once the homes are there. One that `waits` goes only as far as it is
 * allowed. Until it writes it can be cancelled, as can one that never began. */
bool carry_begin(const Keeper *keeper, bool waits, Carry *carry, GError **error);
void carry_allow(Carry *carry, CarryStep step);
void carry_cancel(Carry *carry);
bool carry_finish(const Keeper *keeper, Carry *carry, GError **error);
