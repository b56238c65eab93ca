#include "client/ssh-agent.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/error.h"
#include "common/file.h"

enum { CONNECTIONS_MAX = 32 };

static gint connections;

static int connect_to_agent(void) {
    const char *path = g_getenv("SSH_AUTH_SOCK");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_strlcpy(address.sun_path, path ? path : "", sizeof address.sun_path);
    auto_fd agent = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return *address.sun_path &&
                   connect(agent, (const struct sockaddr *)&address, sizeof address) == 0
               ? g_steal_fd(&agent)
               : -1;
}

bool ssh_agent_check(GError **error) {
    auto_fd agent = connect_to_agent();
    return agent >= 0 ||
           fail(error, ERROR_NOT_FOUND, "there is no ssh-agent at $SSH_AUTH_SOCK to forward") ||
           hint(error, "Start one with eval \"$(ssh-agent)\", and add a key with ssh-add.");
}

static bool pass(int from, int to) {
    char bytes[16384];
    ssize_t size = read(from, bytes, sizeof bytes);
    return size > 0 && file_write_all(to, bytes, size);
}

static void *serve(void *data) {
    auto_fd inside = GPOINTER_TO_INT(data);
    auto_fd agent = connect_to_agent();
    struct pollfd ends[] = {{inside, POLLIN, 0}, {agent, POLLIN, 0}};
    while (agent >= 0 && poll(ends, G_N_ELEMENTS(ends), -1) > 0 &&
           (!ends[0].revents || pass(inside, agent)) && (!ends[1].revents || pass(agent, inside)))
        continue;
    g_atomic_int_add(&connections, -1);
    return NULL;
}

static void *listen_inside(void *listener) {
    /* Its signals are the relay's. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int connection = -1;
         (connection = accept4(GPOINTER_TO_INT(listener), NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (g_atomic_int_get(&connections) >= CONNECTIONS_MAX) {
            close(connection);
            continue;
        }
        g_atomic_int_inc(&connections);
        g_thread_unref(g_thread_new("ssh-agent", serve, GINT_TO_POINTER(connection)));
    }
    return NULL;
}

void ssh_agent_forward(int listener) {
    g_thread_unref(g_thread_new("ssh-agent", listen_inside, GINT_TO_POINTER(listener)));
}
