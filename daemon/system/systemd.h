/* Calls to systemd's manager. One that queues a job is done when the job is. */
#pragma once

#include "common/base/cleanup.h"

bool systemd_connect(GError **error);

/* Called exactly once. A unit that exists already gives ERROR_EXISTS, and a missing one
 * ERROR_NOT_FOUND. */
typedef void (*SystemdFunc)(void *data, const GError *error);

/* Consumes the floating tuple, whose first member is the unit's name. */
void systemd_call(const char *method, GVariant *arguments, SystemdFunc done, void *data);

/* A SystemdFunc for a result that nobody waits for: a failure goes to the journal. */
void systemd_report(void *data, const GError *error);
