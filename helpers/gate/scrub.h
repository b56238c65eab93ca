/* Keeps a key out of a reply, such as an error message that quotes it. */
#pragma once

#include "common/base/cleanup.h"

/* Overwrites each copy of `key` with stars. Returns how many of the bytes may be sent now: the
 * rest could be the start of a copy. */
size_t scrub(guint8 *bytes, size_t size, const char *key);
