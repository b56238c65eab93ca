/* The steps of an operation that deal with the service and its checks. */
#pragma once

#include "daemon/operation.h"

void service_start(Operation *operation);
/* Unless it has run since the workspace started. */
void service_start_if_new(Operation *operation);
void service_stop(Operation *operation);
void service_start_checks(Operation *operation);
/* Goes on from an earlier daemon's state. */
void service_resume_checks(Operation *operation);
