/* Making a connection, directly or through the administrator's proxy. */
#pragma once

#include "common/base/address.h"

typedef struct Dial Dial;

/* Called at most once, and never at once. It takes the connection, which is -1 for a failure. */
typedef void (*DialFunc)(void *data, int connection);

Dial *dial_address(const Address *address, unsigned port, DialFunc done, void *data);

/* IPv4's loopback, then IPv6's. To reach another network namespace's, `sockets` gives one of each
 * family from there, which this takes; otherwise it is NULL. */
Dial *dial_loopback(const int *sockets, unsigned port, DialFunc done, void *data);

Dial *dial_through_proxy(const char *host, unsigned port, DialFunc done, void *data);

/* Only before `done` is called. Takes NULL. */
void dial_cancel(Dial *dial);
