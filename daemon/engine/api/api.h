/* Cordon's objects on manager.bus. */
#pragma once

#include "common/base/cleanup.h"

/* In manager-bus.c, since the manager's object is the root of the others. */
bool api_serve(GError **error);
