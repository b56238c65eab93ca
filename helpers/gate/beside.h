/* `cordon-gate beside FILE` runs next to a far workspace, in its pod: see common/wire/resident.h.
 * It is that workspace's proxy, with or without a keeper, and has no keys. FILE keeps its
 * settings. */
#pragma once

#include "common/wire/channel.h"

bool beside_start(const char *file, void (*configure)(const Message *), GError **error);
