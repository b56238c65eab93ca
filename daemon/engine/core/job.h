/* Long work. A job outlives its caller, and keeps its result for a while after it ends. */
#pragma once

#include "daemon/engine/core/call.h"

typedef struct {
    char *path;
    uid_t owner;
    const char *kind;
    char *step;
    double progress;
    bool finished;
    GError *error;
    GByteArray *output; /* its end */
    guint64 dropped;    /* bytes that came before `output` */
    GPtrArray *readers;
    GPtrArray *waiters; /* of Call */
    sd_event_source *timer;
    void (*cancel)(void *data); /* NULL while it cannot be cancelled */
    void *cancel_data;
    bool is_work; /* it runs workers */
    bool cancel_is_wanted;
} Job;

/* The job stays valid until job_finish(), and after that until the next job_new() or turn of the
 * loop. */
Job *job_new(uid_t owner, const char *kind);
/* Between two workers, a wish to cancel is only noted. The next one then does not start. */
void job_defer_cancel(Job *job);
void job_set_progress(Job *job, double progress, const char *step);
void job_write(Job *job, const void *bytes, size_t size);
void job_finish(Job *job, const GError *error);

const char *job_state(const Job *job);
Job *job_find_by_path(const char *path);
/* Of Job: those that `caller` may see. */
GPtrArray *job_list(uid_t caller);

/* Each answers the call, now or when it can. */
void job_read(Job *job, Call *call, guint64 offset);
void job_wait(Job *job, Call *call);
