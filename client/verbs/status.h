/* A workspace's properties as rows of a table. */
#pragma once

#include "common/base/cleanup.h"

void status_add_service(GPtrArray *table, GVariant *properties);
