/* Publishes ports through commands, which works on any back end and with no network inside. Only
 * pipes cross: a socket of the host's could be connected anew, to anywhere. */

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/backends/instance.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/spec/net-rule.h"

enum { STOP_PIPE = 3, FIRST_LISTENER, CONNECTIONS_MAX = 64 };

static const char connect_script[] =
    "exec 3<>/dev/tcp/127.0.0.1/$1 || exec 3<>/dev/tcp/::1/$1 || exit\n"
    "exec 4<&0; cat <&4 >&3 & exec cat <&3";

static void copy(int from, int to) {
    char bytes[CHUNK_BYTES];
    ssize_t size = 0;
    while (poll(&(struct pollfd){from, POLLIN, 0}, 1, -1) > 0 &&
           (size = read(from, bytes, sizeof bytes)) > 0 && file_write_all(to, bytes, size))
        continue;
}

G_NORETURN static void carry(const Instance *instance, int connection, unsigned port) {
    GError *error = NULL;
    char *argv[] = {
        "/bin/bash", "-c", (char *)connect_script, "cordon", g_strdup_printf("%u", port), NULL};
    int input[2];
    Run run;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGCHLD, SIG_DFL);
    if (pipe2(input, O_CLOEXEC) < 0 ||
        !run_start(&run, instance, (Entrance){argv, .cwd = "/"}, input[0], 0, &error))
        _exit(EXIT_FAILURE);
    close(input[0]);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run_clear(&run);
        copy(connection, input[1]);
    } else {
        close(input[1]);
        copy(run.output, connection);
    }
    _exit(EXIT_SUCCESS);
}

G_NORETURN static void serve(const Instance *instance, const GArray *ports) {
    prctl(PR_SET_NAME, "cordon-ports");
    struct pollfd *watched = g_new(struct pollfd, ports->len + 1);
    for (guint i = 0; i <= ports->len; i++)
        watched[i] = (struct pollfd){STOP_PIPE + (int)i, POLLIN, 0};
    for (unsigned open = 0; poll(watched, ports->len + 1, -1) > 0 && !watched[0].revents;) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            open--;
        for (guint i = 0; i < ports->len; i++) {
            auto_fd connection =
                watched[i + 1].revents ? accept4(watched[i + 1].fd, NULL, NULL, SOCK_CLOEXEC) : -1;
            pid_t child = connection >= 0 && open < CONNECTIONS_MAX ? fork() : -1;
            if (child == 0)
                carry(instance, connection, g_array_index(ports, unsigned, i));
            open += child > 0;
        }
    }
    _exit(EXIT_SUCCESS);
}

bool ports_start(const Instance *instance, GError **error) {
    g_auto(PlanNetwork) network = plan_network_read(instance->plan->network);
    const char *const *entries = network.publish;
    if (!entries[0] || stop_pipe_is_held(instance, PORTS_STOP_PIPE))
        return true;
    g_autoptr(GArray) ports = g_array_new(false, false, sizeof(unsigned));
    g_autoptr(GArray) fds = g_array_new(false, false, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)fd_clear);
    g_array_append_vals(fds, (int[]){-1, -1, -1, stop_pipe_hold(instance, PORTS_STOP_PIPE)},
                        FIRST_LISTENER);
    Publication place;
    for (size_t i = 0; entries[i] && publication_parse(entries[i], &place, error); i++) {
        int listener = listener_open(place.has_address ? &place.address : &loopbacks[0],
                                     place.host_port, SOCK_STREAM);
        if (listener < 0)
            return fail_errno(error, "cannot publish port %u on the host", place.host_port) ||
                   hint(error, "Choose another with HOST_PORT:PORT.");
        g_array_append_val(fds, listener);
        g_array_append_val(ports, place.port);
    }
    if (!*error && detach((int *)fds->data, fds->len, error))
        serve(instance, ports);
    return !*error;
}
