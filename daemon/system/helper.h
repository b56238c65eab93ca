/* Runs the short-lived programs that do what the daemon's loop must not wait for. */
#pragma once

#include "common/base/account.h"

/* Called exactly once, perhaps at once, with either a result or an error. */
typedef void (*HelperFunc)(void *data, GVariant *result, const GError *error);

/* Each waits its turn among `payer`'s. */

/* `user` is a name or a uid. The result is for account_from_variant(). */
void helper_find_account(uid_t payer, const char *user, HelperFunc done, void *data);

/* Answers a call that has ReadLog's options. `what` is "lines", "network" or "audit", of the
 * workspace whose id is `subject`; or "events", of the owner with that uid. */
int helper_read_log(sd_bus_message *message, const char *what, const char *subject);

/* The result is an a{st} of bytes by name; a volume that took too long is left out. */
void helper_measure_volumes(uid_t payer, uid_t owner, HelperFunc done, void *data);
