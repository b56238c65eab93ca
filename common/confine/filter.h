#pragma once

#include "common/plan/plan.h"

/* A file that holds the workspace's seccomp program. `has_quotas` is about its files' disk. */
int filter_compile(const Plan *plan, bool has_quotas, GError **error);

/* Whether the keeper adds steps that return FILTER_TELLS: see its drivers/writing-calls.h. Unless
 * launch.c makes that a question, it only allows. */
#define FILTER_TELLS (SECCOMP_RET_ALLOW | 1)
bool filter_tells_of_writes(const Plan *plan);

bool filter_allows_socket(unsigned family, unsigned protocol);
