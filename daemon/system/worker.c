#include "daemon/system/worker.h"

#include <string.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/wire/channel.h"
#include "daemon/engine/core/manager.h"
#include "daemon/system/unit-properties.h"
#include "daemon/system/units.h"

enum { JOBS_MAX = 16, STEP_CHARACTERS = 200 };

typedef struct {
    Job *job;
    char *unit;
    int request, near, far;
    sd_event_source *source;
    unsigned waits; /* for systemd: the start, and perhaps a stop */
    GVariant *result;
    HelperFunc done;
    void *data;
} Worker;

static void note_cancel(void *job) {
    ((Job *)job)->cancel_is_wanted = true;
}

Job *worker_job_new(uid_t owner, const char *kind, GError **error) {
    g_autoptr(GPtrArray) jobs = job_list(owner);
    unsigned running = 0;
    FOR_EACH (Job, job, jobs)
        running += job->owner == owner && job->is_work && !job->finished;
    if (running >= JOBS_MAX) {
        error_set(error, ERROR_LIMIT_EXCEEDED,
                  "%d of your jobs are copying or comparing files; try again later", JOBS_MAX);
        return NULL;
    }
    Job *job = job_new(owner, kind);
    job->is_work = true;
    job->cancel = note_cancel;
    job->cancel_data = job;
    return job;
}

static bool receive(Worker *worker) {
    g_auto(Message) message = {0};
    if (!channel_receive(worker->near, &message))
        return false;
    g_autoptr(GVariant) bytes =
        g_variant_lookup_value(message.body, "bytes", G_VARIANT_TYPE_BYTESTRING);
    const char *step = dict_string(message.body, "step");
    g_autofree char *shown = text_tail(step, strlen(step), STEP_CHARACTERS);
    if (message_is(&message, "output") && bytes)
        job_write(worker->job, g_variant_get_data(bytes), MIN(g_variant_get_size(bytes), MIB));
    else if (message_is(&message, "progress"))
        job_set_progress(worker->job, CLAMP(dict_number(message.body, "fraction"), 0, 1), shown);
    else if (message_is(&message, "result") && !worker->result)
        worker->result = g_steal_pointer(&message.body);
    return true;
}

static int on_message(sd_event_source *source, int fd, uint32_t events, void *worker) {
    return receive(worker) ? 0 : sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static void on_unit_over(void *data, const GError *failure) {
    Worker *worker = data;
    if (--worker->waits > 0)
        return;
    shutdown(worker->near, SHUT_RD);
    while (receive(worker))
        continue;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) told =
        worker->result ? g_variant_lookup_value(worker->result, "error", ERROR_VARIANT_TYPE) : NULL;
    if (told)
        error_from_variant(&error, told);
    else if (!worker->result && worker->job->cancel_is_wanted)
        error_set(&error, ERROR_CANCELLED, "it was cancelled, and nothing was changed");
    else if (!worker->result)
        error_set(&error, ERROR_FAILED, "its worker ended early; journalctl -u %s may say why",
                  worker->unit);
    worker->job->cancel = note_cancel;
    worker->job->cancel_data = worker->job;
    worker->done(worker->data, error ? NULL : worker->result, error);
    source_clear(&worker->source);
    fd_clear_all((int[]){worker->request, worker->near, worker->far}, 3);
    g_clear_pointer(&worker->result, g_variant_unref);
    g_free(worker->unit);
    g_free(worker);
}

static void on_cancel(void *data) {
    Worker *worker = data;
    if (worker->job->cancel_is_wanted)
        return;
    worker->job->cancel_is_wanted = true;
    worker->waits++;
    units_stop(worker->unit, on_unit_over, worker);
}

static void describe_unit(GVariantBuilder *properties, const Work *work) {
    static const char *const daemon[] = {"cordond.service", NULL};
    g_autofree char *uid = g_strdup_printf("%u", work->uid);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, ENTER_PROGRAM, work->role, uid, NULL);
    for (const char *const *part = work->parts; part && *part; part++) {
        g_autofree char *folder = g_build_filename(work->to, *part, NULL);
        g_strv_builder_add(builder, folder);
    }
    g_strv_builder_add_many(builder, "--", work->program, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    unit_set_description(properties, work->job->kind, "job");
    unit_add_command(properties, (const char *const *)argv, false);
    set(properties, "Type", "s", "oneshot");
    set(properties, "Slice", "s", "cordon.slice");
    set(properties, "BindsTo", "^as", daemon);
    set(properties, "After", "^as", daemon);
    /* Root reads an image's source wherever it is. */
    set(properties, "CapabilityBoundingSet", "t",
        ENTER_CAPABILITIES | (work->uid == 0 ? BIT(CAP_DAC_READ_SEARCH) : 0));
    set(properties, "NoNewPrivileges", "b", true);
    set(properties, "MemoryMax", "t", 4 * GIB);
    set(properties, "TasksMax", "t", (guint64)512);
    set(properties, "Nice", "i", 10);
    set(properties, "KillMode", "s", work->writes_host ? "mixed" : "control-group");
    if (!work->writes_host) {
        set(properties, "ProtectSystem", "s", "strict");
        set(properties, "ProtectHome", "s", "read-only");
    }
    put(properties, "TemporaryFileSystem", g_variant_new_parsed("[(%s, 'mode=755')]", STATE_DIR));
    if (work->from)
        put(properties, "BindReadOnlyPaths",
            g_variant_new_parsed("[(%s, %s, false, uint64 0)]", work->from, work->from));
    if (work->to)
        put(properties, "BindPaths",
            g_variant_new_parsed("[(%s, %s, false, uint64 0)]", work->to, work->to));
}

void worker_start(Work work, GVariantBuilder *request, HelperFunc done, void *data) {
    dict_add(request, "from", "s", work.from ? work.from : "");
    dict_add(request, "to", "s", work.to ? work.to : "");
    dict_add(request, "ends-tidily", "b", work.writes_host);
    g_autoptr(GVariant) dict = g_variant_ref_sink(g_variant_builder_end(request));
    g_autofree char *id = id_new();
    int ends[2] = {-1, -1};
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    Worker *worker = g_new(Worker, 1);
    *worker = (Worker){work.job,
                       g_strdup_printf("cordon-work-%s.service", id),
                       variant_in_memory(dict),
                       ends[0],
                       ends[1],
                       .waits = 1,
                       .done = done,
                       .data = data};
    if (work.job->cancel_is_wanted || worker->request < 0 ||
        sd_event_add_io(manager.loop, &worker->source, worker->near, EPOLLIN, on_message, worker) <
            0) {
        on_unit_over(worker, NULL);
        return;
    }
    work.job->cancel = on_cancel;
    work.job->cancel_data = worker;
    GVariantBuilder properties = PROPERTIES;
    describe_unit(&properties, &work);
    set(&properties, "StandardInputFileDescriptor", "h", worker->request);
    set(&properties, "StandardOutputFileDescriptor", "h", worker->far);
    set(&properties, "StandardError", "s", "journal");
    unit_start(worker->unit, &properties, NULL, on_unit_over, worker);
}
