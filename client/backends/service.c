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

enum { LATCH = 3, GRACE_MILLISECONDS = 3000 };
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
} Warden;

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

/* The cursor is the count of lines that have been read. */
GVariant *log_read_lines(const Instance *instance, GVariant *options) {
    enum { BATCH_MAX = 10000, WAIT_USEC = 250000 };
    if (dict_bool(options, "wait"))
        g_usleep(WAIT_USEC);
    g_autofree char *path = log_path(instance);
    g_autofree char *text = file_read_plain(path, 2 * LOG_BYTES_MAX, NULL);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    guint count = MAX(g_strv_length(lines), 1) - 1;
    guint at = (guint)dict_number(options, "after");
    if (at > count)
        at = 0;
    if (!*dict_string(options, "after") && dict_has(options, "lines"))
        at = count - (guint)CLAMP(dict_number(options, "lines"), 0, count);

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

static void save(const Warden *warden) {
    g_autofree char *path = instance_runtime_path(warden->instance, SERVICE_STATE);
    variant_save(
        path,
        g_variant_new_parsed(
            "{'state': <%s>, 'restarts': <%u>, 'exit-code': <%i>, 'health': <%s>, "
            "'health-exit-code': <%i>, 'health-output': <%s>}",
            warden->state, MAX(warden->runs, 1) - 1, warden->exit_code,
            *warden->instance->plan->health_check ? standing_word(&warden->standing) : "none",
            warden->check_exit_code, warden->check_output ? warden->check_output : ""),
        false, NULL);
}

static void start(Run *run, const Instance *instance, const char *flags, char *script,
                  double timeout) {
    GError *error = NULL;
    char *argv[] = {"/bin/bash", (char *)flags, "--", script, NULL};
    if (!run_start(run, instance, (Entrance){argv, VIEW_AGENT, "~", .timeout = timeout}, -1,
                   CHECK_OUTPUT_CHARACTERS, &error))
        _exit(EXIT_FAILURE);
}

static void start_service(Warden *warden) {
    const Plan *plan = warden->instance->plan;
    start(&warden->service, warden->instance, "-lc", plan->service_command, 0);
    warden->start_at = NEVER;
    warden->started_at = g_get_monotonic_time();
    warden->state = "running";
    warden->standing = standing_new(plan);
    warden->runs++;
}

static void on_service_end(Warden *warden) {
    const char *restart = warden->instance->plan->restart;
    g_auto(ExecReport) report = {0};
    g_free(run_finish(&warden->service, log_append, warden->instance, &report));
    warden->exit_code = report.exit_code;
    warden->quick_exits = service_count_quick_exits(warden->quick_exits, warden->started_at);
    warden->state = service_state_after(restart, report.exit_code);
    if (g_str_equal(warden->state, "restarting"))
        warden->start_at = g_get_monotonic_time() + (gint64)service_pause_usec(warden->quick_exits);
}

static void on_check_end(Warden *warden) {
    const Plan *plan = warden->instance->plan;
    g_auto(ExecReport) report = {0};
    g_free(warden->check_output);
    warden->check_output = run_finish(&warden->check, NULL, NULL, &report);
    warden->check_exit_code = report.exit_code;
    warden->check_at = after(standing_judge(&warden->standing, plan, report.exit_code));
    if (standing_needs_restart(&warden->standing, plan))
        fd_clear(&warden->service.control);
}

static void take_turn(Warden *warden) {
    const Plan *plan = warden->instance->plan;
    if (after(0) >= warden->start_at) {
        start_service(warden);
        save(warden);
    }
    if (after(0) >= warden->check_at) {
        start(&warden->check, warden->instance, "-c", plan->health_check, plan->health_timeout);
        warden->check_at = NEVER;
    }
}

G_NORETURN static void keep(Warden *warden) {
    prctl(PR_SET_NAME, "cordon-service");
    for (;;) {
        take_turn(warden);
        struct pollfd watched[] = {{LATCH, POLLIN, 0},
                                   {warden->service.status, POLLIN, 0},
                                   {warden->check.status, POLLIN, 0},
                                   {warden->service.output, POLLIN, 0},
                                   {warden->check.output, POLLIN, 0}};
        gint64 next = MIN(warden->start_at, warden->check_at);
        poll(watched, G_N_ELEMENTS(watched),
             next == NEVER ? -1 : (int)CLAMP((next - after(0)) / 1000 + 1, 0, G_MAXINT));
        if (watched[0].revents)
            break;
        g_autoptr(GBytes) output = watched[3].revents ? run_read(&warden->service) : NULL;
        g_autoptr(GBytes) kept_in_tail = watched[4].revents ? run_read(&warden->check) : NULL;
        if (output)
            log_append(warden->instance, output);
        if (watched[1].revents)
            on_service_end(warden);
        if (watched[2].revents)
            on_check_end(warden);
        if (watched[1].revents || watched[2].revents)
            save(warden);
    }
    struct pollfd ending = {warden->service.status, POLLIN, 0};
    if (write(warden->service.control, (char[]){SIGTERM}, 1) == 1 &&
        poll(&ending, 1, GRACE_MILLISECONDS) == 0) {
        fd_clear(&warden->service.control);
        poll(&ending, 1, -1);
    }
    warden->state = "stopped";
    save(warden);
    _exit(EXIT_SUCCESS);
}

bool service_start(const Instance *instance, GError **error) {
    const Plan *plan = instance->plan;
    if (!(*plan->service_command || *plan->health_check) ||
        !g_strv_contains(ARGV("none", "done"), instance->setup) ||
        latch_is_held(instance, SERVICE_LATCH))
        return true;
    Warden warden = {instance,
                     NO_RUN,
                     NO_RUN,
                     *plan->service_command ? 0 : NEVER,
                     *plan->health_check ? after(FIRST_CHECK_SECONDS) : NEVER,
                     after(0),
                     "starting",
                     standing_new(plan),
                     .exit_code = -1,
                     .check_exit_code = -1};
    save(&warden);
    auto_fd latch = latch_hold(instance, SERVICE_LATCH);
    if (detach((int[]){-1, -1, -1, [LATCH] = latch}, LATCH + 1, error))
        keep(&warden);
    return !*error;
}
