/* Keeps a workspace's pipes away from the daemon. Whoever holds one end of a pipe can hold its lock
 * for ever, by splicing from an idle socket; a read at the other end then hangs, O_NONBLOCK or
 * not. */
#pragma once

#include "common/base/cleanup.h"

/* For a confined process whose stdout is a socket. A child with pipes for its standard descriptors
 * calls `execute`, which may not return; its stdin has the bytes of `input`, if that is not NULL.
 * The caller copies its output to the socket, and exits as it does. It needs only the C library. */
_Noreturn void output_relay_run(const void *input, size_t size, void (*execute)(const void *),
                                const void *data);
