/* Questions to the kernel about this process's network namespace. */
#pragma once

#include <sys/types.h>

#include "common/base/address.h"

typedef enum { ROUTE_NONE, ROUTE_LOCAL, ROUTE_ELSEWHERE } Route;

Route netlink_route_to(const Address *address);

/* The uid at the other end of a connection within this machine, or -1. */
uid_t netlink_peer_uid(int connection);

/* Adds to a set each TCP port on which `uid` listens. */
void netlink_listening_ports(uid_t uid, GHashTable *ports);

/* Whether the UNIX socket at this inode is known to have been bound in another namespace. */
bool netlink_socket_is_foreign(guint64 inode);
