/* Runs a program on stored files, in a unit of its own and without root: see daemon/system/enter/.
 * The unit ends with the daemon, and sees only the named folders of Cordon's state. */
#pragma once

#include "daemon/engine/core/job.h"
#include "daemon/system/helper.h"

typedef struct {
    Job *job; /* gets its output and progress, and can cancel it */
    const char *role;
    uid_t uid;
    const char *program;
    const char *from, *to;    /* either may be NULL; neither may hold a user's text */
    const char *const *parts; /* folders to make in `to`, or NULL */
    bool writes_host;         /* it then gets time to finish, or to take back, what it has begun */
} Work;

/* `request` is a builder of a{sv}, which this ends. The result is an a{sv}, and is untrusted. */
void worker_start(Work work, GVariantBuilder *request, HelperFunc done, void *data);

/* A job for a worker that is still to start. NULL if the user has too many. */
Job *worker_job_new(uid_t owner, const char *kind, GError **error);
