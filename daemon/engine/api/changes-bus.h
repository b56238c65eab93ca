/* Diff, Apply and Discard. The work is cordon-review's, as the owner. */
#pragma once

#include "common/base/cleanup.h"

int method_review(sd_bus_message *message, void *workspace, sd_bus_error *unused);
