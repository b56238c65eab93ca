#pragma once

#include "common/base/cleanup.h"

/* Gets a yes for what `request` describes: from --yes, or at a terminal. With neither it fails at
 * once, with the request as its message. */
bool confirm(const char *request, GError **error);
