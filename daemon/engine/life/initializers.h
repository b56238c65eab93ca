/* The initializers' part in setting a workspace up, and their stored states. */
#pragma once

#include "daemon/engine/core/workspace.h"

/* Marks the plan's initializer `index` as running, and says whether it has succeeded before. */
bool initializer_begin(Workspace *workspace, guint index);
void initializer_end(Workspace *workspace, guint index, const char *state);

/* The Initializers property. Floating. */
GVariant *initializers_describe(const Workspace *workspace);
