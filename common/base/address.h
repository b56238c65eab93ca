/* Addresses and sockets. IPv4 is always held in its mapped form, so no check can miss that
 * spelling. */
#pragma once

#include <netinet/in.h>

#include "common/base/cleanup.h"

typedef struct in6_addr Address;

typedef enum {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,    /* a local network */
    ADDRESS_LINK_LOCAL, /* where clouds keep their metadata */
    ADDRESS_NEVER,      /* loopback, multicast and the like */
} AddressClass;

bool address_parse(const char *text, Address *address);
char *address_format(const Address *address);

static inline bool address_is_v4(const Address *address) {
    return IN6_IS_ADDR_V4MAPPED(address);
}

/* `bits` counts from the start of all 128. */
bool address_in_range(const Address *address, const Address *range, unsigned bits);
/* Where it really leads: NAT64 and 6to4 go to the IPv4 address that they hold. */
Address address_target(const Address *address);
AddressClass address_class(const Address *address);

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

/* Returns the length. */
socklen_t address_to_socket(const Address *address, unsigned port, SocketAddress *socket);
Address address_from_socket(const struct sockaddr *socket, unsigned *port);

/* IPv4's, then IPv6's. */
extern const Address loopbacks[2];
/* It does not block. Sets errno on failure. */
int listener_open(const Address *address, unsigned port, int type);

/* Closes with a reset, so that the other end fails at once. */
void socket_reset(int *fd);

/* Of a UNIX socket at a path. They set errno on failure. `type` may have SOCK_NONBLOCK. */
int unix_listen(const char *path, int type);
int unix_connect(const char *path, int type);
