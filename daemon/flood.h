/* The bus hands over everyone's calls in one line, so those that wait behind a flood are served
 * sooner only if the flood is turned away unread. */
#pragma once

#include <sys/types.h>

#include "common/cleanup.h"

/* For each call. It fails while many are waiting and a large share of them is this caller's. */
bool flood_check(uid_t caller, GError **error);
