/* A plan sorted for reading: an a{sv} of sections, each a list of rows. A row has a value, perhaps
 * a place inside, the setting that decided it, and where that setting was made. */
#pragma once

#include "client/project/layers.h"
#include "common/wire/properties.h"

/* Only explanation_for_path() gives a state. */
#define EXPLANATION_ROW_FIELDS(F)                                                                  \
    F(TEXT, value, "value")                                                                        \
    F(TEXT, state, "state")                                                                        \
    F(TEXT, inside, "inside")                                                                      \
    F(TEXT, setting, "setting")                                                                    \
    F(TEXT, origin, "from")
DICT_TYPE(ExplanationRow, explanation_row, EXPLANATION_ROW_FIELDS)

/* `properties` has Spec, Boundary, Limits, Covers and Warnings. Returns a full reference. */
GVariant *explanation_make(const WorkspaceProperties *properties, const Layers *layers);

/* One row, with a state too, for a path of the host's or of the workspace's. Floating. */
GVariant *explanation_for_path(const WorkspaceProperties *properties, const Layers *layers,
                               const char *path);

void explanation_print(GVariant *explanation);
/* "SETTING, from ORIGIN" */
char *explanation_reason(const ExplanationRow *row);
