#pragma once

#include "common/plan/plan.h"

/* A file that holds the workspace's seccomp program. */
int filter_compile(const Plan *plan, GError **error);
