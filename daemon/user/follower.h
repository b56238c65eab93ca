/* On a far back end the resident runs the service, and the launcher's command only follows it: see
 * common/wire/resident.h. That command also ends when the link breaks, and is then started
 * again. */
#pragma once

#include "common/plan/plan.h"

typedef struct {
    const Plan *plan;
    int place;      /* a file that holds `offset`, for the next launcher */
    guint64 offset; /* in the resident's log, up to which it is in ours */
    bool has_begun; /* this run */
} Follower;

/* NULL on any other back end. */
Follower *follower_new(const Plan *plan);
GStrv follower_command(const Follower *follower);
void follower_advance(Follower *follower, gint64 bytes);
/* Reads the stderr of a command that has ended. Gives whether the run has ended too. */
bool follower_read_report(Follower *follower, int errors, int *exit_code);
