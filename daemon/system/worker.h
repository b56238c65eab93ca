/* Runs a worker in a unit of its own, through daemon/system/enter/. */
#pragma once

#include "daemon/engine/core/host.h"

void worker_start(Work work, GVariant *request, ResultFunc done, void *data);
