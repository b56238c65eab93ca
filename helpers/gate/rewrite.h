/* A package index names its files by whole URLs, and a tool would fetch those from the server
 * itself, without the key. So in such a page, a link under the upstream leads to the gate
 * instead. */
#pragma once

#include "common/base/cleanup.h"

/* Web pages and Python's indexes. Not other JSON: npm would copy the links into its lockfile. */
bool rewrite_suits(const char *content_type);

/* Replaces each `from` in the bytes from `start` to `end`, which moves with them. Gives how far the
 * bytes may be sent now: the rest, up to `end`, could be the start of another. */
size_t rewrite_links(GByteArray *bytes, size_t start, size_t *end, const char *from,
                     const char *to);
