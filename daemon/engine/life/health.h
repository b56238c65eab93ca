/* Runs a workspace's health check, and judges its results. */
#pragma once

#include "common/plan/service-rules.h"
#include "daemon/engine/life/capture.h"

struct Health {
    Workspace *workspace;
    Standing standing;
    int exit_code; /* -1 before the first result */
    char *output;
    sd_event_source *timer;
    Capture *check;
};

/* Both give NULL for a workspace with no check. Resuming goes on from an earlier daemon's state. */
Health *health_start(Workspace *workspace);
Health *health_resume(Workspace *workspace);
void health_free(Health *health);

const char *health_word(const Health *health);
