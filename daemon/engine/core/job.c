#include "daemon/engine/core/job.h"

#include "common/base/error.h"
#include "common/base/names.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/wire/bus-names.h"
#include "daemon/engine/core/announce.h"

enum { FINISHED_PER_OWNER = 256 };

#define OUTPUT_KEPT MIB
#define READ_MAX (64 * KIB)
/* Long enough for a reader to catch up; after it, a finished job keeps only one read's worth. */
#define TRIM_AFTER_SECONDS 60
#define FORGET_AFTER_SECONDS 3600

typedef struct {
    Call *call;
    guint64 offset;
} Reader;

/* Oldest first. */
static GPtrArray *jobs;

const char *job_state(const Job *job) {
    if (!job->error)
        return job->finished ? "done" : "running";
    return g_error_matches(job->error, CORDON_ERROR, ERROR_CANCELLED) ? "cancelled" : "failed";
}

Job *job_find_by_path(const char *path) {
    if (!g_str_has_prefix(path, BUS_JOBS))
        return NULL;
    FOR_EACH (Job, job, jobs)
        if (g_str_equal(job->path, path))
            return job;
    return NULL;
}

GPtrArray *job_list(uid_t caller) {
    GPtrArray *list = g_ptr_array_new();
    FOR_EACH (Job, job, jobs)
        if (caller == 0 || job->owner == caller)
            g_ptr_array_add(list, job);
    return list;
}

static int forget(sd_event_source *source, uint64_t now, void *data) {
    Job *job = data;
    broadcast_removed(job->path, INTERFACE_JOB);
    g_ptr_array_remove(jobs, job);
    source_clear(&job->timer);
    g_free(job->path);
    g_free(job->step);
    g_clear_error(&job->error);
    g_byte_array_unref(job->output);
    g_ptr_array_unref(job->readers);
    g_ptr_array_unref(job->waiters);
    g_free(job);
    return 0;
}

static void make_room(uid_t owner) {
    Job *oldest = NULL;
    unsigned finished = 0;
    FOR_EACH (Job, job, jobs)
        if (job->owner == owner && job->finished && finished++ == 0)
            oldest = job;
    if (finished >= FINISHED_PER_OWNER)
        forget(NULL, 0, oldest);
}

static GVariant *public_state(const Job *job) {
    return g_variant_new_parsed("{'State': <%s>}", job_state(job));
}

Job *job_new(uid_t owner, const char *kind) {
    if (!jobs)
        jobs = g_ptr_array_new();
    make_room(owner);
    g_autofree char *id = id_new();
    Job *job = g_new(Job, 1);
    *job = (Job){g_build_filename(BUS_JOBS, id, NULL),
                 owner,
                 kind,
                 g_strdup(""),
                 .output = g_byte_array_new(),
                 .readers = g_ptr_array_new_with_free_func(g_free),
                 .waiters = g_ptr_array_new()};
    g_ptr_array_add(jobs, job);
    broadcast_added(job->path, INTERFACE_JOB, public_state(job));
    return job;
}

static void note_cancel(void *job) {
    ((Job *)job)->cancel_is_wanted = true;
}

void job_defer_cancel(Job *job) {
    job->cancel = note_cancel;
    job->cancel_data = job;
}

void job_set_progress(Job *job, double progress, const char *step) {
    g_free(job->step);
    job->step = g_strdup(step);
    job->progress = progress;
}

/* Leaves out a last character of which only a part has come. */
static size_t whole_characters(const guint8 *bytes, size_t size) {
    for (size_t back = 1; back <= MIN(size, 3); back++)
        if (bytes[size - back] >= 0xC0)
            return (size_t)g_utf8_skip[bytes[size - back]] > back ? size - back : size;
    return size;
}

static bool answer_reader(const Job *job, Call *call, guint64 offset) {
    guint64 end = job->dropped + job->output->len;
    guint64 start = CLAMP(offset, job->dropped, end);
    size_t size = MIN(end - start, READ_MAX);
    const guint8 *bytes = size ? job->output->data + (start - job->dropped) : NULL;
    bool last = job->finished && start + size == end;
    size = last ? size : whole_characters(bytes, size);
    if (size == 0 && !last)
        return false;
    g_autofree char *text = text_from_bytes(bytes, size);
    g_autofree char *gap =
        start > offset
            ? g_strdup_printf("[%" G_GUINT64_FORMAT " bytes were not kept]\n", start - offset)
            : g_strdup("");
    g_autofree char *answer = g_strconcat(gap, text, NULL);
    call_return(call, g_variant_new("(stb)", answer, start + size, last));
    return true;
}

static void wake_readers(Job *job) {
    for (guint i = job->readers->len; i-- > 0;) {
        const Reader *reader = job->readers->pdata[i];
        if (answer_reader(job, reader->call, reader->offset))
            g_ptr_array_remove_index(job->readers, i);
    }
}

void job_read(Job *job, Call *call, guint64 offset) {
    if (!answer_reader(job, call, offset))
        g_ptr_array_add(job->readers, g_memdup2(&(Reader){call, offset}, sizeof(Reader)));
}

void job_wait(Job *job, Call *call) {
    if (!job->finished)
        g_ptr_array_add(job->waiters, call);
    else
        call_finish(call, NULL, job->error);
}

static void trim_output(Job *job, size_t kept) {
    g_autoptr(GByteArray) old = job->output;
    size_t excess = old->len - MIN(old->len, kept);
    job->output = g_byte_array_new();
    if (old->len > 0)
        g_byte_array_append(job->output, old->data + excess, old->len - excess);
    job->dropped += excess;
}

void job_write(Job *job, const void *bytes, size_t size) {
    if (job->output->len + size > 2 * OUTPUT_KEPT)
        trim_output(job, OUTPUT_KEPT);
    g_byte_array_append(job->output, bytes, size);
    wake_readers(job);
}

static int on_trim_time(sd_event_source *source, uint64_t now, void *data) {
    Job *job = data;
    trim_output(job, READ_MAX);
    timer_set(&job->timer, usec_from_seconds(FORGET_AFTER_SECONDS), forget, job);
    return 0;
}

void job_finish(Job *job, const GError *error) {
    job->finished = true;
    job->cancel = NULL;
    job->error = error ? g_error_copy(error) : NULL;
    job_set_progress(job, error ? job->progress : 1, "");
    wake_readers(job);
    FOR_EACH (Call, call, job->waiters)
        job_wait(job, call);
    g_ptr_array_set_size(job->waiters, 0);
    broadcast_changed(job->path, INTERFACE_JOB, public_state(job));
    timer_set(&job->timer, usec_from_seconds(TRIM_AFTER_SECONDS), on_trim_time, job);
}
