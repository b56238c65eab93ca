/* Tells the keeper, which tells the journal and the running commands. */
#pragma once

#include "common/plan/net-policy.h"

void report(const char *host, unsigned port, Verdict verdict);
/* Bytes from the workspace's side and to it; the keeper hears of them soon after. */
void report_traffic(size_t sent, size_t received);

/* For a place that the owner opened by other means: whether a deny rule closes it even so. If one
 * does, this reports it. */
bool is_denied_by_rule(Destination destination);
