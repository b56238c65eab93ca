/* Questions to the kernel about this process's network namespace. If one fails, the answer is the
 * one that allows least. */
#pragma once

#include <sys/types.h>

#include "common/base/address.h"

typedef enum { ROUTE_NONE, ROUTE_LOCAL, ROUTE_ELSEWHERE } Route;

/* If the question fails, the address counts as this machine's own. */
Route netlink_route_to(const Address *address);

/* The uid at the other end of a connection within this machine, or -1. */
uid_t netlink_peer_uid(int connection);

/* The set of TCP ports on which `uid` listens, or NULL. */
GHashTable *netlink_listening_ports(uid_t uid, GError **error);

/* True unless the UNIX socket at this inode is known to have been bound in this namespace. */
bool netlink_socket_is_foreign(guint64 inode);
