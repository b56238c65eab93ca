/* Runs the short-lived programs that do what the daemon's loop must not wait for. host.h says what
 * each gives. */
#pragma once

#include "daemon/engine/core/host.h"

void helper_find_account(uid_t payer, const char *user, ResultFunc done, void *data);
void helper_read_log(uid_t payer, const LogQuery *query, ResultFunc done, void *data);
void helper_measure_volumes(uid_t payer, uid_t owner, ResultFunc done, void *data);
