/* Finds the initializers that the settings name, and writes them out for the daemon. */
#pragma once

#include "client/project/layers.h"

/* What one wants is added to the layer that named it, so that a project's needs approval. */
bool initializers_resolve(Layers *layers, const char *project, const Account *caller,
                          const Account *owner, GError **error);
