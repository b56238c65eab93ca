#pragma once

#include "common/base/cleanup.h"

/* DiffHeld, ApplyHeld and DiscardHeld. */
int method_held(sd_bus_message *message, void *data, sd_bus_error *unused);
