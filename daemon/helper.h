/* Runs the short-lived programs that do what the daemon's loop must not wait for. */
#pragma once

#include "common/account.h"

/* Called exactly once, perhaps at once, with either a result or an error. */
typedef void (*HelperFunc)(void *data, GVariant *result, const GError *error);

/* Each waits its turn among `payer`'s. */

/* `user` is a name or a uid. The result is for account_from_variant(). */
void helper_find_account(uid_t payer, const char *user, HelperFunc done, void *data);

/* The result is ReadLog's, or ReadNetworkLog's. */
void helper_read_log(uid_t payer, const char *id, bool network, guint64 lines, const char *cursor,
                     bool wait, HelperFunc done, void *data);
