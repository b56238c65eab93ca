/* Keeps a workspace's pipes away from the daemon. Whoever holds one end of a pipe can hold its lock
 * for ever, by splicing from an idle socket; a read at the other end then hangs, O_NONBLOCK or not.
 */
#pragma once

#include "common/cleanup.h"

/* For a confined process whose stdout is a socket. It returns in a child, which has pipes for its
 * standard descriptors. The parent copies their output to the socket, and exits as the child does.
 */
/* The child's stdin has the bytes of `input`, which may be NULL. */
bool shield_output(GVariant *input, GError **error);
