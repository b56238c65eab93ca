/* Finds what differs. It walks only the layer, and those of the project's folders that it hides. */
#pragma once

#include "common/base/cleanup.h"

bool changes_find(GError **error);
/* Of Change, by path. */
GHashTable *changes_index(void);
#define HOST_CHANGED "the host has changed it meanwhile"
