/* Which names gave this workspace each address. */
#pragma once

#include "common/base/address.h"

void grant_add(const Address *address, const char *name);
/* Of strings, the latest last; or NULL. */
GPtrArray *grant_names(const Address *address);
/* For a name that only the proxy can resolve. */
Address grant_stand_in(const char *name);
bool grant_is_stand_in(const Address *address);
