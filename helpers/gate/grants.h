/* Which names gave this workspace each address. */
#pragma once

#include "common/base/address.h"

void grant_add(const Address *address, const char *name);
/* Of strings, the latest last; or NULL. */
GPtrArray *grant_names(const Address *address);
/* A made-up address, for a name that only the proxy can resolve. */
Address grant_placeholder(const char *name);
bool grant_is_placeholder(const Address *address);
