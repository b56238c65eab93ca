/* Finds the host that a connection's first bytes name: a TLS server name, or an HTTP Host. */
#pragma once

#include "common/base/cleanup.h"

typedef enum {
    SNIFF_MORE,
    SNIFF_NO_LINE, /* text with no end of line yet, which may become any HTTP request */
    SNIFF_MAYBE,   /* the same, and it starts as a common request does */
    SNIFF_NO_NAME,
    SNIFF_NAME,
    SNIFF_UNCLEAR, /* it is TLS or HTTP, but a server might read another name from it than we do */
} Sniff;

/* `host` is a normal name or an address's text. */
Sniff sniff(const guint8 *bytes, size_t size, char **host);
