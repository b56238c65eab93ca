/* Calls to systemd's manager. One that queues a job is done when the job is. */
#pragma once

#include "daemon/engine/core/host.h"

/* A system bus connection on the daemon's loop; the daemon ends if it is lost. */
bool bus_open(sd_bus **bus, bool with_descriptors, GError **error);

bool systemd_connect(GError **error);

/* Consumes the floating tuple, whose first member is the unit's name. A unit that exists already
 * gives ERROR_EXISTS, and a missing one ERROR_NOT_FOUND. */
void systemd_call(const char *method, GVariant *arguments, DoneFunc done, void *data);
