#pragma once

#include "daemon/engine/core/workspace.h"

/* The value of one of org.cordon.Cordon1.Workspace's properties. It may be floating. */
GVariant *workspace_property(const Workspace *workspace, const char *name);

/* An a{sv} of those that describe its boundary and its use. Returns a full reference. */
GVariant *workspace_describe(const Workspace *workspace);
