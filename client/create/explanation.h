/* A plan sorted for reading: an a{sv} of sections, each a list of rows. A row has a value, perhaps
 * a place inside, the setting that decided it, and where that setting was made. */
#pragma once

#include "client/project/layers.h"

/* `properties` has Spec, Boundary, Limits, Covers and Warnings. Returns a full reference. */
GVariant *explanation_make(GVariant *properties, const Layers *layers);

/* One row, with a state too, for a path of the host's or of the workspace's. Floating. */
GVariant *explanation_for_path(GVariant *properties, const Layers *layers, const char *path);

void explanation_print(GVariant *explanation);
/* "SETTING, from ORIGIN" */
char *explanation_reason(GVariant *row);
