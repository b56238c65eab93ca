/* The initializers' part in setting a workspace up, and their stored states. */
#pragma once

#include "daemon/workspace.h"

/* Fills in the command of the plan's initializer `index`, and marks it as running. */
void initializer_begin(Workspace *workspace, guint index, GVariantBuilder *request,
                       GStrvBuilder *argv);
void initializer_end(Workspace *workspace, guint index, const char *state);

/* The Initializers property. Floating. */
GVariant *initializers_describe(const Workspace *workspace);
