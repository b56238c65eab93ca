/* ExpectWorkspace: a client says that it is about to create a workspace. The daemon then asks
 * polkit and looks up the account while the client is still putting its spec together. */
#pragma once

#include "common/base/account.h"
#include "daemon/engine/core/call.h"

int method_expect(sd_bus_message *message, void *data, sd_bus_error *unused);

/* The caller's account, if polkit has just allowed ACTION_CREATE for this very connection;
 * otherwise NULL. Each answer serves once. */
Account *expectation_take(const Call *call);

/* For a reload, since an account holds the policy's mount roots. */
void expectations_outdate(void);
