#include "helpers/guest/service.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/give-up.h"
#include "common/confine/launch.h"
#include "common/plan/service-rules.h"
#include "common/wire/exec.h"
#include "common/wire/guest-stream.h"
#include "helpers/guest/processes.h"
#include "helpers/guest/service-log.h"

/* A follower's engine has the same pause, and so comes first. */
#define ENGINES_LEAD_USEC (5LL * G_USEC_PER_SEC)

enum { WATCH_SIGNALS, WATCH_LISTENER, WATCH_FOLLOWER, WATCH_OUTPUT, WATCH_COUNT };

/* Each time is on the monotonic clock, or 0 for never. */
static struct {
    struct pollfd watched[WATCH_COUNT];
    int log, output;
    char *settings;
    char **variables;
    Plan plan; /* with only what the rules read */
    pid_t first, check;
    int exit_code;
    unsigned quick_exits;
    Standing standing;
    gint64 started_at, start_at, kill_at, check_at;
    bool is_stopped, is_ending, was_unhealthy;
} service;

static gint64 after(double seconds) {
    return monotonic_usec() + (gint64)usec_from_seconds(seconds);
}

static bool load_settings(void) {
    auto_fd file = open(SERVICE_SETTINGS, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return false;
    free(service.settings);
    free(service.variables);
    char *text = service.settings = allocate(status.st_size + 1);
    ssize_t size = read(file, text, status.st_size);
    char **strings = service.variables = allocate((status.st_size + 1) * sizeof *strings);
    size_t count = 0;
    for (char *at = text; at < text + size; at += strlen(at) + 1)
        strings[count++] = at;
    if (count < SETTING_COUNT)
        return false;
    service.plan = (Plan){.service_command = strings[SETTING_COMMAND],
                          .restart = strings[SETTING_RESTART],
                          .health_check = strings[SETTING_CHECK],
                          .health_interval = strtod(strings[SETTING_INTERVAL], NULL),
                          .health_timeout = strtod(strings[SETTING_TIMEOUT], NULL),
                          .health_grace = strtod(strings[SETTING_GRACE], NULL)};
    return true;
}

static pid_t run(char *flags, char *script, int output) {
    pid_t child = fork();
    if (child != 0)
        return MAX(child, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 1);
    launch_reset((int[]){STDIN_FILENO, output, output});
    launch_set_oom_score(0);
    launch_close_the_rest(-1, -1);
    launch_program(&(Program){(char *[]){"/bin/bash", flags, "--", script, NULL},
                              service.variables + SETTING_COUNT, AGENT_HOME});
}

static bool is_followed(void) {
    return service.watched[WATCH_FOLLOWER].fd >= 0;
}

static void tell_follower(int news) {
    int follower = service.watched[WATCH_FOLLOWER].fd;
    int unread = 0;
    if (news != LOG_HAS_GROWN || (ioctl(follower, SIOCOUTQ, &unread) == 0 && unread == 0))
        send(follower, &news, sizeof news, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (news != LOG_HAS_GROWN)
        fd_clear(&service.watched[WATCH_FOLLOWER].fd);
}

/* The engine logs such things itself, when it sees them. */
static void log_unseen(const char *what, int exit_code) {
    char line[128];
    if (!is_followed())
        service_log_add(
            service.log, line,
            snprintf(line, sizeof line, "cordon: %s with exit code %d\n", what, exit_code));
}

static bool relay_output(void) {
    char bytes[65536];
    ssize_t size = read(service.watched[WATCH_OUTPUT].fd, bytes, sizeof bytes);
    if (size > 0) {
        service_log_add(service.log, bytes, size);
        tell_follower(LOG_HAS_GROWN);
    }
    return size > 0;
}

static void start(void) {
    service.start_at = 0;
    service.is_stopped = service.was_unhealthy = false;
    if (!load_settings())
        return;
    service.started_at = monotonic_usec();
    service.standing = standing_new(&service.plan);
    if (!(service.first = run("-lc", service.plan.service_command, service.output)))
        service.start_at = after(1);
    else if (*service.plan.health_check)
        service.check_at = after(FIRST_CHECK_SECONDS);
}

static void ask_to_end(void) {
    if (!service.first || service.kill_at)
        return;
    if (kill(-service.first, SIGTERM) < 0)
        kill(service.first, SIGTERM);
    service.kill_at = after(SERVICE_STOP_SECONDS);
}

static void on_service_end(int exit_code) {
    processes_end_all();
    while (relay_output())
        continue;
    service.first = service.check = 0;
    service.kill_at = service.check_at = 0;
    service.exit_code = exit_code;
    if (service.is_ending)
        return;
    log_unseen("the service ended", exit_code);
    service.quick_exits = service_count_quick_exits(service.quick_exits, service.started_at);
    if (!service.is_stopped &&
        (service.was_unhealthy ||
         strcmp(service_state_after(service.plan.restart, exit_code), "restarting") == 0))
        service.start_at = after(0) + (gint64)service_pause_usec(service.quick_exits) +
                           (is_followed() ? ENGINES_LEAD_USEC : 0);
    else
        unlink(SERVICE_SETTINGS);
    tell_follower(exit_code);
}

static void on_check_end(int exit_code) {
    HealthState before = service.standing.state;
    kill(-service.check, SIGKILL);
    service.check = 0;
    service.check_at = after(standing_update(&service.standing, &service.plan, exit_code));
    if (service.standing.state == HEALTH_UNHEALTHY && before != HEALTH_UNHEALTHY)
        log_unseen("unhealthy: the check ended", exit_code);
    if (standing_needs_restart(&service.standing, &service.plan) && !is_followed()) {
        service.was_unhealthy = true;
        ask_to_end();
    }
}

/* It is time for the next check, or the one that runs has had its time. */
static void on_check_time(void) {
    if (service.check)
        kill(-service.check, SIGKILL);
    else if (!is_followed())
        service.check = run("-c", service.plan.health_check, STDOUT_FILENO);
    service.check_at =
        after(service.check ? service.plan.health_timeout : service.plan.health_interval);
}

static void read_signal(void) {
    struct signalfd_siginfo received = {0};
    if (read(service.watched[WATCH_SIGNALS].fd, &received, sizeof received) > 0 &&
        received.ssi_signo == SIGTERM && (pid_t)received.ssi_pid == getppid()) {
        service.is_ending = true;
        ask_to_end();
    }
    for (siginfo_t end = {0}; waitid(P_ALL, 0, &end, WEXITED | WNOHANG | __WALL) == 0 && end.si_pid;
         end.si_pid = 0)
        if (end.si_pid == service.first)
            on_service_end(exit_code_of(&end));
        else if (end.si_pid == service.check)
            on_check_end(exit_code_of(&end));
}

static void read_order(void) {
    char order = 0;
    if (recv(service.watched[WATCH_FOLLOWER].fd, &order, 1, MSG_DONTWAIT) <= 0) {
        fd_clear(&service.watched[WATCH_FOLLOWER].fd);
        return;
    }
    if (order == FOLLOW_STOP) {
        unlink(SERVICE_SETTINGS);
        service.is_stopped = true;
        service.start_at = 0;
        ask_to_end();
    } else if (!service.first && (order == FOLLOW_START || service.start_at)) {
        start();
    }
    if (!service.first)
        tell_follower(service.exit_code);
}

/* Gives the milliseconds until the next, or -1. */
static int keep_time(void) {
    gint64 now = monotonic_usec();
    if (service.kill_at && now >= service.kill_at) {
        kill(service.first, SIGKILL);
        service.kill_at = after(1);
    }
    if (service.start_at && now >= service.start_at)
        start();
    if (service.check_at && now >= service.check_at)
        on_check_time();
    const gint64 times[] = {service.kill_at, service.start_at, service.check_at};
    gint64 wait = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        if (times[i]) {
            gint64 left = CLAMP((times[i] - now) / 1000 + 1, 0, INT_MAX);
            wait = wait < 0 ? left : MIN(wait, left);
        }
    return (int)wait;
}

void service_supervise(void) {
    struct pollfd *watched = service.watched;
    int output[2] = {-1, -1};
    prctl(PR_SET_NAME, "cordon-service");
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(output, O_CLOEXEC) < 0 ||
        fcntl(output[0], F_SETFL, O_NONBLOCK) < 0 || (service.log = service_log_open()) < 0 ||
        (watched[WATCH_SIGNALS].fd = processes_watch_signals(SIGTERM)) < 0 ||
        (watched[WATCH_LISTENER].fd = resident_listen(RESIDENT_SERVICE_SOCKET)) < 0)
        give_up("cannot supervise the service");
    watched[WATCH_FOLLOWER].fd = -1;
    watched[WATCH_OUTPUT].fd = output[0];
    service.output = output[1];
    for (int i = 0; i < WATCH_COUNT; i++)
        watched[i].events = POLLIN;
    start();
    while (!service.is_ending || service.first) {
        if (poll(watched, WATCH_COUNT, keep_time()) <= 0)
            continue;
        if (watched[WATCH_OUTPUT].revents)
            relay_output();
        if (watched[WATCH_FOLLOWER].revents)
            read_order();
        if (watched[WATCH_SIGNALS].revents)
            read_signal();
        if (watched[WATCH_LISTENER].revents) {
            fd_clear(&watched[WATCH_FOLLOWER].fd);
            watched[WATCH_FOLLOWER].fd =
                accept4(watched[WATCH_LISTENER].fd, NULL, NULL, SOCK_CLOEXEC);
        }
    }
    _exit(EXIT_SUCCESS);
}
