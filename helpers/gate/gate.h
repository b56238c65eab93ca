/* What all parts of the gate share: the loop, the keeper's channel and the settings. */
#pragma once

#include "common/plan/net-policy.h"

typedef struct {
    sd_event *loop;
    int keeper;
    uid_t owner;
    GVariant *network; /* the plan's */
    NetPolicy *policy;
} Gate;

extern Gate gate;

/* Whether this destination is reached through the administrator's proxy. */
bool goes_through_proxy(Destination destination);
