#include "helpers/tool/monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/address.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/wire/exec.h"

/* Elsewhere where /run is the host's. */
static const char *monitors_folder = "/run/cordon-monitors";
enum { MONITORS_MAX = 32, KEPT_BYTES = 30000, GRACE_MILLISECONDS = 2000 };
enum { ASK_POLL = 'p', ASK_STOP = 's' };

typedef struct {
    pid_t child;
    int exit_code; /* -1 while it runs */
    int output;
    int child_signals;
    GByteArray *unread;
    guint64 dropped;
} Watcher;

static bool take_output(Watcher *watcher) {
    guint8 bytes[65536];
    ssize_t size = read(watcher->output, bytes, sizeof bytes);
    if (size == 0)
        fd_clear(&watcher->output);
    g_byte_array_append(watcher->unread, bytes, MAX(size, 0));
    guint excess = watcher->unread->len - MIN(watcher->unread->len, KEPT_BYTES);
    g_byte_array_remove_range(watcher->unread, 0, excess);
    watcher->dropped += excess;
    return size > 0;
}

/* False once no child is left. */
static bool reap(Watcher *watcher) {
    struct signalfd_siginfo ignored;
    G_GNUC_UNUSED ssize_t size = read(watcher->child_signals, &ignored, sizeof ignored);
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == watcher->child)
            watcher->exit_code =
                WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
    return pid == 0;
}

static void stop(Watcher *watcher) {
    enum { STEP_MILLISECONDS = 10 };
    if (watcher->exit_code < 0)
        kill(-watcher->child, SIGTERM);
    for (int waited = 0; reap(watcher); waited += STEP_MILLISECONDS) {
        if (watcher->exit_code >= 0 || waited >= GRACE_MILLISECONDS)
            process_kill_children();
        take_output(watcher);
        g_usleep(STEP_MILLISECONDS * G_TIME_SPAN_MILLISECOND);
    }
}

static void report(Watcher *watcher, int asker, bool stopped) {
    for (int chunk = 0; chunk < LAST_CHUNKS_MAX && take_output(watcher); chunk++)
        continue;
    if (watcher->exit_code < 0)
        dprintf(asker, "It is running.\n");
    else
        dprintf(asker, "It %s, with exit code %d.\n", stopped ? "is stopped" : "has ended",
                watcher->exit_code);
    if (watcher->dropped)
        dprintf(asker, "[Cut: %" G_GUINT64_FORMAT " bytes before this were not kept.]\n",
                watcher->dropped);
    file_write_all(asker, watcher->unread->data, watcher->unread->len);
    g_byte_array_set_size(watcher->unread, 0);
    watcher->dropped = 0;
}

G_NORETURN static void watch(Watcher *watcher, int listener, const char *socket) {
    for (;;) {
        struct pollfd sources[] = {{watcher->output, POLLIN, 0},
                                   {watcher->child_signals, POLLIN, 0},
                                   {listener, POLLIN, 0}};
        poll(sources, G_N_ELEMENTS(sources), -1);
        take_output(watcher);
        reap(watcher);
        auto_fd asker = sources[2].revents ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        char question = 0;
        if (asker < 0 || read(asker, &question, 1) != 1)
            continue;
        if (question == ASK_STOP) {
            stop(watcher);
            unlink(socket);
        }
        report(watcher, asker, question == ASK_STOP);
        if (question == ASK_STOP)
            _exit(EXIT_SUCCESS);
    }
}

G_NORETURN static void run_watcher(const char *command, int listener, const char *socket) {
    int ends[2];
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    prctl(PR_SET_NAME, "cordon-monitor");
    Watcher watcher = {.exit_code = -1, .unread = g_byte_array_new()};
    if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(ends, O_CLOEXEC) < 0 ||
        (watcher.child = fork()) < 0)
        _exit(EXIT_FAILURE);
    if (watcher.child == 0) {
        if (setsid() >= 0 && dup2(ends[1], STDOUT_FILENO) >= 0 && dup2(ends[1], STDERR_FILENO) >= 0)
            execl("/bin/bash", "/bin/bash", "-c", "--", command, NULL);
        _exit(EXIT_NOT_RUNNABLE);
    }
    close(ends[1]);
    signal(SIGPIPE, SIG_IGN);
    watcher.child_signals = signals_watch(SIGCHLD);
    watcher.output = ends[0];
    fcntl(watcher.output, F_SETFL, O_NONBLOCK);
    watch(&watcher, listener, socket);
}

static void choose_folder(const Request *request) {
    if (request->all.monitors)
        monitors_folder = request->all.monitors;
}

static int connect_to(const char *id) {
    g_autofree char *path = g_build_filename(monitors_folder, id, NULL);
    return id_is_valid(id) ? unix_connect(path, SOCK_STREAM) : -1;
}

static GPtrArray *list_monitors(void) {
    GPtrArray *ids = g_ptr_array_new_null_terminated(1, g_free, true);
    g_autoptr(GDir) folder = g_dir_open(monitors_folder, 0, NULL);
    for (const char *id = NULL; folder && (id = g_dir_read_name(folder));) {
        auto_fd watcher = connect_to(id);
        if (watcher >= 0)
            g_ptr_array_add(ids, g_strdup(id));
    }
    return ids;
}

bool tool_monitor_start(const Request *request, GError **error) {
    choose_folder(request);
    g_autofree char *cwd = argument_path(request->arguments.cwd);
    g_autoptr(GPtrArray) others = list_monitors();
    if (others->len >= MONITORS_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "there are %d monitors already; stop one",
                    MONITORS_MAX);
    if (chdir(cwd) < 0)
        return fail_on_path("enter", cwd, error);
    g_autofree char *id = id_new();
    g_autofree char *path = g_build_filename(monitors_folder, id, NULL);
    auto_fd listener = -1;
    pid_t watcher = -1;
    if (g_mkdir_with_parents(monitors_folder, 0700) < 0 ||
        (listener = unix_listen(path, SOCK_STREAM)) < 0 || (watcher = fork()) < 0)
        return fail_errno(error, "cannot start the monitor");
    if (watcher == 0)
        run_watcher(request->arguments.command, listener, path);
    printf("Started the monitor %s\n", id);
    return true;
}

static bool ask(const Request *request, char question, GError **error) {
    choose_folder(request);
    const char *id = request->arguments.id;
    auto_fd watcher = connect_to(id);
    if (watcher < 0 || write(watcher, &question, 1) != 1) {
        g_autoptr(GPtrArray) ids = list_monitors();
        g_autofree char *joined = g_strjoinv(", ", (char **)ids->pdata);
        return fail(error, ERROR_NOT_FOUND, "there is no monitor '%s'", id) ||
               hint(error, "Those that there are: %s.", *joined ? joined : "none");
    }
    char bytes[4096];
    for (ssize_t size = 0; (size = read(watcher, bytes, sizeof bytes)) > 0;)
        fwrite(bytes, 1, size, stdout);
    return true;
}

bool tool_monitor_poll(const Request *request, GError **error) {
    return ask(request, ASK_POLL, error);
}

bool tool_monitor_stop(const Request *request, GError **error) {
    return ask(request, ASK_STOP, error);
}
