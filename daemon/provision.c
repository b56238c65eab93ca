#include "daemon/provision.h"

#include <string.h>

#include "common/boundary.h"
#include "common/error.h"
#include "common/quantity.h"
#include "common/variant.h"
#include "daemon/capture.h"
#include "daemon/initializers.h"
#include "daemon/lifecycle.h"

enum { JOURNALLED_CHARACTERS = 1024 };

/* What a home has already is kept. The agent gets no file that would make bash skip ~/.profile. */
static const char skeleton_script[] =
    "shopt -s dotglob nullglob\n"
    "for home; do\n"
    "  missing=()\n"
    "  for file in /etc/skel/*; do\n"
    "    case $home/${file##*/} in \"$2\"/.bash_profile|\"$2\"/.bash_login) continue; esac\n"
    "    [[ -e $home/${file##*/} || -L $home/${file##*/} || ! -r $file ]] || missing+=(\"$file\")\n"
    "  done\n"
    "  ((${#missing[@]} == 0)) || /bin/cp -RP -- \"${missing[@]}\" \"$home\" || exit\n"
    "done\n";

/* The source is descriptor 3, $1 is the destination, and $2 the source's name. A folder that is
 * mounted is not passed, and is read at $3, where its secrets are hidden. */
static const char copy_script[] =
    "from=/proc/self/fd/3 to=$1\n"
    "if [[ -d $from || ! -e $from ]]; then from=${3:-$from}/. links=-RPx\n"
    "else links=-H; [[ -d $to || $to == */ ]] && to+=/$2; fi\n"
    "[[ $from -ef $to ]] && exit\n"
    "/bin/mkdir -p -- \"${to%/*}/\" && exec /bin/cp -fT $links "
    "--preserve=mode,timestamps -- $from \"$to\"\n";

/* A script that is not executable, as a checkout from Windows leaves it, goes to bash. */
static const char setup_script[] = "[[ -x $1 ]] && exec \"$@\"; exec /bin/bash \"$@\"";

struct Provision {
    Workspace *workspace;
    Job *job;
    guint step; /* the skeleton, each copy, each initializer, setup */
    char *what;
    Capture *command;
};

static guint count_copies(const Plan *plan) {
    return g_strv_length(plan->copy_sources);
}

/* G_MAXUINT if the present step is none. */
static guint initializer_of(const Provision *provision) {
    const Plan *plan = provision->workspace->plan;
    guint index = provision->step - 1 - count_copies(plan);
    return index < g_strv_length(plan->initializer_names) ? index : G_MAXUINT;
}

static void add_recovery_hint(const Record *record, GError **error) {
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

static void finish(Provision *provision, SetupState outcome, GError *failure, const char *output) {
    g_autoptr(GError) error = failure;
    Workspace *workspace = provision->workspace;
    Record *record = workspace->record;
    Job *job = provision->job;
    workspace->provision = NULL;
    job->cancel = NULL;
    capture_free(provision->command);
    g_free(provision->what);
    g_free(provision);

    record->setup = outcome;
    g_free(record->setup_error);
    record->setup_error = g_strdup(error ? error->message : "");
    if (error) {
        event_log(EVENT_SETUP_FAILED, workspace_subject(workspace), NULL, "%s%s%s", error->message,
                  *output ? "; its output ends: " : "", output);
        add_recovery_hint(record, &error);
    } else if (outcome == SETUP_DONE) {
        event_log(EVENT_SETUP_DONE, workspace_subject(workspace), NULL, "setup is done");
    }
    if (record_save(record, error ? NULL : &error) && !error)
        lifecycle_restart_service(workspace, on_service_started, job);
    else
        job_finish(job, error);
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

/* Fills in the step's command. False if there is no such step. */
static bool describe_step(Provision *provision, GVariantBuilder *request, GStrvBuilder *argv) {
    const Plan *plan = provision->workspace->plan;
    guint copy = provision->step - 1;
    g_clear_pointer(&provision->what, g_free);
    dict_add(request, "cwd", "s", plan->workdir);
    if (provision->step == 0) {
        provision->what = g_strdup("filling the homes");
        g_strv_builder_add_many(argv, "/bin/bash", "-c", skeleton_script, "cordon",
                                plan_home(plan, VIEW_OWNER), plan_home(plan, VIEW_AGENT), NULL);
    } else if (copy < count_copies(plan)) {
        g_autofree char *name = g_path_get_basename(plan->copy_sources[copy]);
        provision->what = g_strdup_printf("copying %s", plan->copy_sources[copy]);
        dict_add(request, "copy-source", "s", plan->copy_sources[copy]);
        g_autoptr(GVariant) boundary = g_variant_ref_sink(plan_describe(plan));
        g_autofree char *inside = boundary_path_inside(boundary, plan->copy_sources[copy]);
        dict_add(request, "copy-is-mounted", "b", inside != NULL);
        g_strv_builder_add_many(argv, "/bin/bash", "-c", copy_script, "cordon",
                                plan->copy_destinations[copy], name, inside, NULL);
    } else if (initializer_of(provision) != G_MAXUINT) {
        provision->what = g_strconcat("the initializer ",
                                      plan->initializer_names[initializer_of(provision)], NULL);
        initializer_begin(provision->workspace, initializer_of(provision), request, argv);
    } else if (copy == count_copies(plan) + g_strv_length(plan->initializer_names) &&
               plan->setup[0]) {
        provision->what = g_strdup("setup");
        dict_add(request, "timeout", "t", usec_from_seconds(plan->setup_timeout));
        g_strv_builder_add_many(argv, "/bin/bash", "-lc", setup_script, "cordon", NULL);
        g_strv_builder_addv(argv, (const char **)plan->setup);
    }
    return provision->what != NULL;
}

static void run_step(Provision *provision);

static void on_output(void *data, const void *bytes, size_t size) {
    const Provision *provision = data;
    job_write(provision->job, bytes, size);
}

static void on_step_done(void *data, const ExecReport *report, const char *output) {
    Provision *provision = data;
    provision->command = NULL;
    guint initializer = initializer_of(provision);
    if (initializer != G_MAXUINT)
        initializer_end(provision->workspace, initializer,
                        report->timed_out   ? "timed-out"
                        : report->exit_code ? "failed"
                                            : "done");
    if (report->exit_code == 0) {
        provision->step++;
        run_step(provision);
        return;
    }
    GError *error = NULL;
    if (report->timed_out && initializer != G_MAXUINT)
        error_set(&error, ERROR_FAILED, "%s timed out: its timeout is %s", provision->what,
                  provision->workspace->plan->initializer_timeouts[initializer]);
    else if (report->timed_out)
        error_set(&error, ERROR_FAILED, "setup timed out: sandbox.setup-timeout is %g s",
                  provision->workspace->plan->setup_timeout);
    else
        error_set(&error, ERROR_FAILED, "%s failed with exit code %d", provision->what,
                  report->exit_code);
    finish(provision, SETUP_FAILED, error, output);
}

static void run_step(Provision *provision) {
    const Plan *plan = provision->workspace->plan;
    g_auto(GVariantBuilder) request = DICT_BUILDER;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (!describe_step(provision, &request, builder)) {
        finish(provision, provision->step > 1 ? SETUP_DONE : SETUP_NONE, NULL, "");
        return;
    }
    guint steps =
        1 + count_copies(plan) + g_strv_length(plan->initializer_names) + (plan->setup[0] != NULL);
    job_set_progress(provision->job, (double)provision->step / steps, provision->what);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    CaptureSink sink = {JOURNALLED_CHARACTERS, on_output, on_step_done, provision};
    GError *error = NULL;
    provision->command =
        capture_start(provision->workspace, &request, (const char *const *)argv, sink, &error);
    if (!provision->command)
        finish(provision, SETUP_FAILED, error, "");
}

void provision_start(Workspace *workspace) {
    Job *job = job_new(workspace->record->owner, "setup");
    job->cancel = on_cancel;
    job->cancel_data = workspace;
    g_free(workspace->job);
    workspace->job = g_strdup(job->path);
    workspace->provision = g_new(Provision, 1);
    *workspace->provision = (Provision){workspace, .job = job};
    run_step(workspace->provision);
}
