/* One process on the client's machine keeps the service running, logs its output, and checks its
 * health. */

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "client/backends/instance.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/service-rules.h"
#include "common/wire/options.h"

enum { STOP_PIPE = 3, GRACE_MILLISECONDS = 3000 };
#define SERVICE_STATE "service-state"
#define NEVER G_MAXINT64

typedef struct {
    const Instance *instance;
    Run service, check;
    gint64 start_at, check_at, started_at;
    const char *state;
    Standing standing;
    guint32 runs, quick_exits;
    gint32 exit_code, check_exit_code;
    char *check_output;
} Runner;

/* The log has lines of "USEC TEXT", and starts again when it is full. */
#define LOG_BYTES_MAX (8 * MIB)

static char *log_path(const Instance *instance) {
    return g_build_filename(instance->folder, "log", NULL);
}

static void log_append(const Instance *instance, GBytes *bytes) {
    g_autofree char *path = log_path(instance);
    g_autofree char *text = text_from_bytes(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) stamped = g_string_new(NULL);
    for (char **line = lines; *line && (**line || line[1]); line++)
        g_string_append_printf(stamped, "%" G_GINT64_FORMAT " %s\n", g_get_real_time(), *line);
    struct stat status;
    bool is_full = stat(path, &status) == 0 && (guint64)status.st_size > LOG_BYTES_MAX;
    auto_fd file =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (is_full ? O_TRUNC : 0), 0600);
    file_write_all(file, stamped->str, stamped->len);
}

/* The client sends the number of lines as it was typed, and only the daemon converts options. */
#define TYPED_LINES_FIELDS(F) F(VALUE, lines, "lines", "*")
DICT_TYPE(TypedLines, typed_lines, TYPED_LINES_FIELDS)

static guint count_wanted(GVariant *options, guint count) {
    g_auto(TypedLines) typed = typed_lines_read(options);
    g_autofree char *text = typed.lines ? variant_to_text(typed.lines) : NULL;
    double wanted = text ? g_ascii_strtod(text, NULL) : count;
    return (guint)CLAMP(wanted, 0, count);
}

/* The cursor is the count of lines that have been read. */
GVariant *log_read_lines(const Instance *instance, GVariant *options) {
    enum { BATCH_MAX = 10000, WAIT_USEC = 250000 };
    g_auto(LogOptions) asked = log_options_read(options);
    if (asked.wait)
        g_usleep(WAIT_USEC);
    g_autofree char *path = log_path(instance);
    g_autofree char *text = file_read_plain(path, 2 * LOG_BYTES_MAX, NULL);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    guint count = MAX(g_strv_length(lines), 1) - 1;
    guint at = *asked.after ? (guint)g_ascii_strtoull(asked.after, NULL, 10)
                            : count - count_wanted(options, count);
    if (at > count)
        at = 0;

    GVariantBuilder entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(tss)"));
    for (guint end = MIN(count, at + BATCH_MAX); at < end; at++) {
        char *rest = NULL;
        guint64 usec = g_ascii_strtoull(lines[at], &rest, 10);
        g_autofree char *line =
            text_from_bytes(rest + (*rest == ' '), strlen(rest + (*rest == ' ')));
        g_variant_builder_add(&entries, "(tss)", usec, "service", line);
    }
    return g_variant_new("(a(tss)@s)", &entries,
                         g_variant_new_take_string(g_strdup_printf("%u", at)));
}

static gint64 after(double seconds) {
    return g_get_monotonic_time() + (gint64)usec_from_seconds(seconds);
}

static void save(const Runner *runner) {
    g_autofree char *path = instance_runtime_path(runner->instance, SERVICE_STATE);
    ServiceRecord record = {
        .state = runner->state,
        .restarts = MAX(runner->runs, 1) - 1,
        .exit_code = runner->exit_code,
        .health = *runner->instance->plan->health_check ? standing_word(&runner->standing) : "none",
        .health_exit_code = runner->check_exit_code,
        .health_output = runner->check_output ? runner->check_output : "",
    };
    variant_save(path, service_record_pack(&record), false, NULL);
}

ServiceRecord service_record_load(const Instance *instance) {
    g_autofree char *path = instance_runtime_path(instance, SERVICE_STATE);
    g_autoptr(GVariant) saved = variant_load(path, G_VARIANT_TYPE_VARDICT, NULL);
    return service_record_read(saved);
}

static void start(Run *run, const Instance *instance, const char *flags, char *script,
                  double timeout) {
    GError *error = NULL;
    char *argv[] = {"/bin/bash", (char *)flags, "--", script, NULL};
    if (!run_start(run, instance, (Entrance){argv, VIEW_AGENT, "~", .timeout = timeout}, -1,
                   CHECK_OUTPUT_CHARACTERS, &error))
        _exit(EXIT_FAILURE);
}

static void start_service(Runner *runner) {
    const Plan *plan = runner->instance->plan;
    start(&runner->service, runner->instance, "-lc", plan->service_command, 0);
    runner->start_at = NEVER;
    runner->started_at = g_get_monotonic_time();
    runner->state = "running";
    runner->standing = standing_new(plan);
    runner->runs++;
}

static void on_service_end(Runner *runner) {
    const char *restart = runner->instance->plan->restart;
    g_auto(ExecReport) report = {0};
    g_free(run_finish(&runner->service, log_append, runner->instance, &report));
    runner->exit_code = report.exit_code;
    runner->quick_exits = service_count_quick_exits(runner->quick_exits, runner->started_at);
    runner->state = service_state_after(restart, report.exit_code);
    if (g_str_equal(runner->state, "restarting"))
        runner->start_at = g_get_monotonic_time() + (gint64)service_pause_usec(runner->quick_exits);
}

static void on_check_end(Runner *runner) {
    const Plan *plan = runner->instance->plan;
    g_auto(ExecReport) report = {0};
    g_free(runner->check_output);
    runner->check_output = run_finish(&runner->check, NULL, NULL, &report);
    runner->check_exit_code = report.exit_code;
    runner->check_at = after(standing_update(&runner->standing, plan, report.exit_code));
    if (standing_needs_restart(&runner->standing, plan))
        fd_clear(&runner->service.control);
}

static void start_what_is_due(Runner *runner) {
    const Plan *plan = runner->instance->plan;
    if (after(0) >= runner->start_at) {
        start_service(runner);
        save(runner);
    }
    if (after(0) >= runner->check_at) {
        start(&runner->check, runner->instance, "-c", plan->health_check, plan->health_timeout);
        runner->check_at = NEVER;
    }
}

G_NORETURN static void keep(Runner *runner) {
    prctl(PR_SET_NAME, "cordon-service");
    for (;;) {
        start_what_is_due(runner);
        struct pollfd watched[] = {{STOP_PIPE, POLLIN, 0},
                                   {runner->service.status, POLLIN, 0},
                                   {runner->check.status, POLLIN, 0},
                                   {runner->service.output, POLLIN, 0},
                                   {runner->check.output, POLLIN, 0}};
        gint64 next = MIN(runner->start_at, runner->check_at);
        poll(watched, G_N_ELEMENTS(watched),
             next == NEVER ? -1 : (int)CLAMP((next - after(0)) / 1000 + 1, 0, G_MAXINT));
        if (watched[0].revents)
            break;
        g_autoptr(GBytes) output = watched[3].revents ? run_read(&runner->service) : NULL;
        g_autoptr(GBytes) kept_in_tail = watched[4].revents ? run_read(&runner->check) : NULL;
        if (output)
            log_append(runner->instance, output);
        if (watched[1].revents)
            on_service_end(runner);
        if (watched[2].revents)
            on_check_end(runner);
        if (watched[1].revents || watched[2].revents)
            save(runner);
    }
    struct pollfd ending = {runner->service.status, POLLIN, 0};
    if (write(runner->service.control, (char[]){SIGTERM}, 1) == 1 &&
        poll(&ending, 1, GRACE_MILLISECONDS) == 0) {
        fd_clear(&runner->service.control);
        poll(&ending, 1, -1);
    }
    runner->state = "stopped";
    save(runner);
    _exit(EXIT_SUCCESS);
}

bool service_start(const Instance *instance, GError **error) {
    const Plan *plan = instance->plan;
    if (!(*plan->service_command || *plan->health_check) ||
        !g_strv_contains(ARGV("none", "done"), instance->setup) ||
        stop_pipe_is_held(instance, SERVICE_STOP_PIPE))
        return true;
    Runner runner = {instance,
                     NO_RUN,
                     NO_RUN,
                     *plan->service_command ? 0 : NEVER,
                     *plan->health_check ? after(FIRST_CHECK_SECONDS) : NEVER,
                     after(0),
                     "starting",
                     standing_new(plan),
                     .exit_code = -1,
                     .check_exit_code = -1};
    save(&runner);
    auto_fd stop_pipe = stop_pipe_hold(instance, SERVICE_STOP_PIPE);
    if (detach((int[]){-1, -1, -1, [STOP_PIPE] = stop_pipe}, STOP_PIPE + 1, error))
        keep(&runner);
    return !*error;
}
