/* Runs a workspace's health check, and judges its results. */
#pragma once

#include "daemon/capture.h"

typedef enum { HEALTH_STARTING, HEALTH_HEALTHY, HEALTH_UNHEALTHY } HealthState;

struct Health {
    Workspace *workspace;
    HealthState state;
    int exit_code; /* -1 before the first result */
    char *output;
    unsigned failures; /* in a row, after the grace period */
    gint64 grace_end;
    sd_event_source *timer;
    Capture *check;
};

/* Both give NULL for a workspace with no check. Resuming goes on from an earlier daemon's state. */
Health *health_start(Workspace *workspace);
Health *health_resume(Workspace *workspace);
void health_free(Health *health);

const char *health_word(const Health *health);
