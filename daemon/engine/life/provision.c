#include "daemon/engine/life/provision.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/quantity.h"
#include "common/plan/setup-steps.h"
#include "common/spec/far.h"
#include "daemon/engine/core/job.h"
#include "daemon/engine/life/capture.h"
#include "daemon/engine/life/initializers.h"
#include "daemon/engine/life/service.h"

enum { JOURNALLED_CHARACTERS = 1024 };

struct Provision {
    Workspace *workspace;
    Job *job;
    guint step;
    SetupStep present;
    Capture *command;
};

typedef struct {
    Job *job;
    GError *error;
} Failure;

/* Beside a kept home, once that has its skeleton. NULL if there is no such home. */
static char *filled_marker(const Record *record) {
    const char *home = spec_text(record->spec, KEY_KEPT_HOME);
    /* A far throwaway's home is new each time. */
    if (backend_is_far(spec_text(record->spec, KEY_BACKEND)))
        return NULL;
    return home ? volume_companion_path(record->owner, home, "filled") : NULL;
}

bool provision_is_needless(const Record *record, const Plan *plan) {
    g_autofree char *marker = filled_marker(record);
    return record->holder && setup_count_steps(plan) == 1 && !*plan->service_command &&
           !*plan->health_check && marker && access(marker, F_OK) == 0;
}

static void add_recovery_hint(const Record *record, GError **error) {
    if (record->holder)
        return;
    const char *project = spec_text(record->spec, KEY_PROJECT);
    g_autofree char *quoted = project ? g_shell_quote(project) : NULL;
    error_add_hint(
        error, "The service is held back. Look around with cordon exec, fix the cause, then run:");
    if (project)
        error_add_hint(error, "cordon sandbox %s %s --force", record->name, quoted);
    else
        error_add_hint(error, "cordon create %s --force, with the same flags", record->name);
}

static void on_service_started(void *job, Workspace *workspace, const GError *error) {
    job_finish(job, error);
}

static void on_failure_saved(void *data, const GError *ignored) {
    g_autofree Failure *failure = data;
    job_finish(failure->job, failure->error);
    g_error_free(failure->error);
}

/* A throwaway ends with the machine, so its command need not wait for the disk. */
static void save_outcome(Operation *operation) {
    const Record *record = operation->workspace->record;
    if (!record->holder) {
        operation_save_record(operation);
        return;
    }
    record_save(record, NULL, NULL);
    operation_next(operation, NULL);
}

static void finish(Provision *provision, SetupState outcome, GError *failure, const char *output) {
    g_autoptr(GError) error = failure;
    Workspace *workspace = provision->workspace;
    Record *record = workspace->record;
    Job *job = provision->job;
    workspace->provision = NULL;
    job->cancel = NULL;
    capture_free(provision->command);
    setup_step_clear(&provision->present);
    g_free(provision);

    record->setup = outcome;
    g_free(record->setup_error);
    record->setup_error = g_strdup(error ? error->message : "");
    if (error) {
        workspace_log(workspace, EVENT_SETUP_FAILED, "%s%s%s", error->message,
                      *output ? "; its output ends: " : "", output);
        const char *cause = explain_unsigned(spec_switch(record->spec, KEY_CARRY_SIGNER), output);
        if (cause)
            error_add_hint(&error, "%s", cause);
        add_recovery_hint(record, &error);
    } else if (outcome == SETUP_DONE) {
        workspace_log(workspace, EVENT_SETUP_DONE, "setup is done");
    }
    static const Step serve[] = {save_outcome, SERVICE_ANEW, NULL};
    if (!error)
        operation_submit((Operation){workspace, serve, .done = on_service_started, .data = job});
    else if (workspace_is_removed(workspace))
        job_finish(job, error);
    else
        record_save(record, on_failure_saved,
                    g_memdup2(&(Failure){job, g_steal_pointer(&error)}, sizeof(Failure)));
}

void provision_interrupt(Workspace *workspace, const char *why) {
    GError *error = NULL;
    if (!workspace->provision)
        return;
    error_set(&error, ERROR_CANCELLED, "setup was interrupted: %s", why);
    finish(workspace->provision, SETUP_INTERRUPTED, error, "");
}

static void on_cancel(void *workspace) {
    provision_interrupt(workspace, "it was cancelled");
}

static void run_step(Provision *provision);

static void on_output(void *data, const void *bytes, size_t size) {
    const Provision *provision = data;
    job_write(provision->job, bytes, size);
}

static void on_step_done(void *data, const ExecReport *report, const char *output) {
    Provision *provision = data;
    provision->command = NULL;
    const Plan *plan = provision->workspace->plan;
    guint initializer = setup_initializer_at(plan, provision->step);
    if (initializer != G_MAXUINT)
        initializer_end(provision->workspace, initializer,
                        report->timed_out   ? "timed-out"
                        : report->exit_code ? "failed"
                                            : "done");
    GError *error = NULL;
    g_autofree char *marker =
        provision->step++ == 0 ? filled_marker(provision->workspace->record) : NULL;
    if (marker && report->exit_code == 0)
        mknod(marker, S_IFREG | 0600, 0);
    if (setup_check_report(&provision->present, report, &error))
        run_step(provision);
    else
        finish(provision, SETUP_FAILED, error, output);
}

static void run_step(Provision *provision) {
    const Plan *plan = provision->workspace->plan;
    if (provision->step == setup_count_steps(plan)) {
        finish(provision, provision->step > 1 ? SETUP_DONE : SETUP_NONE, NULL, "");
        return;
    }
    guint initializer = setup_initializer_at(plan, provision->step);
    SetupStep step = setup_step(plan, provision->step,
                                initializer != G_MAXUINT &&
                                    initializer_begin(provision->workspace, initializer));
    setup_step_clear(&provision->present);
    provision->present = step;
    job_set_progress(provision->job, (double)provision->step / setup_count_steps(plan), step.what);

    g_autofree char *signer = setup_signer_socket(provision->job->path);
    bool signs = spec_switch(provision->workspace->record->spec, KEY_CARRY_SIGNER) &&
                 setup_count_steps(plan) > 1;
    g_autoptr(GVariant) variables =
        signs ? g_variant_ref_sink(g_variant_new_parsed("{'SSH_AUTH_SOCK': %s}", signer)) : NULL;
    KeeperExec request = {.argv = (const char *const *)step.argv,
                          .variables = variables,
                          .cwd = step.cwd,
                          .linger = step.lingers,
                          .timeout = usec_from_seconds(step.timeout),
                          .copy_source = step.copy_source,
                          .copy_is_mounted = step.copy_is_mounted};
    CaptureSink sink = {JOURNALLED_CHARACTERS, on_output, on_step_done, provision};
    GError *error = NULL;
    provision->command = capture_start(provision->workspace, request, sink, &error);
    if (!provision->command)
        finish(provision, SETUP_FAILED, error, "");
}

void provision_start(Workspace *workspace) {
    Job *job = job_new(workspace->record->owner, "setup");
    g_free(workspace->job);
    workspace->job = g_strdup(job->path);
    if (workspace->record->setup == SETUP_NONE) {
        job_finish(job, NULL);
        return;
    }
    job->cancel = on_cancel;
    job->cancel_data = workspace;
    workspace->provision = g_new(Provision, 1);
    /* With no files of its own, its home is the real one, which gets no skeleton. */
    *workspace->provision =
        (Provision){workspace, .job = job, .step = !plan_can(workspace->plan, ABILITY_FILES)};
    run_step(workspace->provision);
}
