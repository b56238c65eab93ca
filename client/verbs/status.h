/* A workspace's properties as rows of a table. */
#pragma once

#include "common/wire/properties.h"

void status_add_service(GPtrArray *table, const WorkspaceProperties *properties);
