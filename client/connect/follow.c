#include "client/connect/follow.h"

#include <signal.h>
#include <stdio.h>

#include "client/connect/daemon.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/bus-names.h"

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

typedef struct {
    sd_bus *bus;
    const char *path;
    sd_event *loop;
    GError *error;
    sd_event_source *timer; /* for the progress, if that is shown */
} Follower;

static void erase_progress(const Follower *follower) {
    if (follower->timer)
        fputs("\r\033[K", stderr);
}

static int show_progress(sd_event_source *source, uint64_t now, void *data) {
    enum { PAUSE_USEC = 300000 };
    const Follower *follower = data;
    g_autoptr(GVariant) reply = daemon_call(follower->bus, follower->path, INTERFACE_PROPERTIES,
                                            "GetAll", g_variant_new("(s)", INTERFACE_JOB), NULL);
    g_autoptr(GVariant) dict = reply ? g_variant_get_child_value(reply, 0) : NULL;
    g_auto(JobProperties) job = job_properties_read(dict);
    g_autofree char *step = text_escape(job.step);
    if (*step)
        fprintf(stderr, "\r%s, %.0f%%\033[K", step, 100 * job.progress);
    sd_event_source_set_time_relative(source, PAUSE_USEC);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static bool is_held(int number) {
    struct sigaction action;
    /* Under nohup, a hang-up must stay unheard. */
    return number != SIGHUP ||
           (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN);
}

static void mask_signals(int how) {
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++)
        if (is_held(ending_signals[i]))
            sigaddset(&held, ending_signals[i]);
    sigprocmask(how, &held, NULL);
}

void job_hold_signals(void) {
    mask_signals(SIG_BLOCK);
}

void job_release_signals(void) {
    mask_signals(SIG_UNBLOCK);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *data) {
    Follower *follower = data;
    g_autoptr(GVariant) reply =
        daemon_call(follower->bus, follower->path, INTERFACE_JOB, "Cancel", NULL, &follower->error);
    return reply ? 0 : sd_event_exit(follower->loop, 0);
}

static int on_output(sd_bus_message *message, void *data, sd_bus_error *unused);

static bool read_from(Follower *follower, guint64 offset) {
    g_autoptr(sd_bus_message) call =
        daemon_new_call(follower->bus, follower->path, INTERFACE_JOB, "Read", &follower->error);
    return call &&
           succeeded(sd_bus_message_append(call, "t", offset), "make a call", &follower->error) &&
           succeeded(sd_bus_call_async(follower->bus, NULL, call, on_output, follower, UINT64_MAX),
                     "follow the job", &follower->error);
}

static int on_output(sd_bus_message *message, void *data, sd_bus_error *unused) {
    Follower *follower = data;
    g_autoptr(GVariant) reply = daemon_read_reply(message, &follower->error);
    const char *text = "";
    guint64 offset = 0;
    gboolean finished = true;
    if (reply)
        g_variant_get(reply, "(&stb)", &text, &offset, &finished);
    g_autofree char *shown = text_escape_except(text, "\n\r\t");
    erase_progress(follower);
    fputs(shown, stdout);
    fflush(stdout);
    return finished || !read_from(follower, offset) ? sd_event_exit(follower->loop, 0) : 0;
}

static bool print_output(Follower *follower) {
    GError **error = &follower->error;
    for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++)
        if (is_held(ending_signals[i]) &&
            !succeeded(
                sd_event_add_signal(follower->loop, NULL, ending_signals[i], on_signal, follower),
                "watch signals", error))
            return false;
    sd_bus_set_close_on_exit(follower->bus, false);
    return succeeded(sd_bus_attach_event(follower->bus, follower->loop, 0), "watch the bus",
                     error) &&
           read_from(follower, 0) &&
           succeeded(sd_event_loop(follower->loop), "follow the job", error) && !*error;
}

static bool follow(sd_bus *bus, const char *path, bool with_progress, GError **error) {
    g_autoptr(sd_event) loop = NULL;
    if (!succeeded(sd_event_new(&loop), "make an event loop", error))
        return false;
    job_hold_signals();
    Follower follower = {bus, path, loop, NULL};
    if (with_progress)
        sd_event_add_time_relative(loop, &follower.timer, CLOCK_MONOTONIC, 0, 0, show_progress,
                                   &follower);
    bool printed = print_output(&follower);
    source_clear(&follower.timer);
    sd_bus_detach_event(bus);
    if (!printed) {
        g_propagate_error(error, follower.error);
        return false;
    }
    g_autoptr(GVariant) result = daemon_call(bus, path, INTERFACE_JOB, "Wait", NULL, error);
    return result != NULL;
}

bool job_follow(sd_bus *bus, const char *path, GError **error) {
    return follow(bus, path, false, error);
}

bool job_run(sd_bus *bus, const char *path, const char *method, GVariant *arguments,
             GError **error) {
    job_hold_signals();
    g_autofree char *job = daemon_call_for_path(
        bus, path, g_str_equal(path, BUS_ROOT) ? INTERFACE_MANAGER : INTERFACE_WORKSPACE, method,
        arguments, error);
    bool done = job && follow(bus, job, isatty(STDERR_FILENO), error);
    job_release_signals();
    return done;
}
