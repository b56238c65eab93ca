#include "helpers/guest/resident.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/give-up.h"
#include "common/base/quantity.h"
#include "common/wire/resident.h"
#include "helpers/guest/isolation.h"
#include "helpers/guest/processes.h"
#include "helpers/guest/service.h"

enum { WATCH_SIGNALS, WATCH_LISTENER, FIRST_PEER, WATCH_COUNT = FIRST_PEER + 32, TOKEN_BYTES = 64 };

static struct {
    struct pollfd watched[WATCH_COUNT];
    char tokens[WATCH_COUNT][TOKEN_BYTES]; /* a peer that has sent one serves a keeper */
    Frame namespaces;
    pid_t supervisor;
    bool is_ending, was_told_to_end;
} resident;

static void start_supervisor(void) {
    if ((resident.supervisor = fork()) != 0)
        return;
    for (int i = 0; i < WATCH_COUNT; i++)
        fd_clear(&resident.watched[i].fd);
    isolation_enter(&resident.namespaces);
    service_supervise();
}

static void drop_peer(int peer) {
    fd_clear(&resident.watched[peer].fd);
    resident.tokens[peer][0] = '\0';
}

static void admit_peer(void) {
    auto_fd connection = accept4(resident.watched[WATCH_LISTENER].fd, NULL, NULL, SOCK_CLOEXEC);
    int place = FIRST_PEER;
    while (place < WATCH_COUNT && resident.watched[place].fd >= 0)
        place++;
    const Frame *namespaces = &resident.namespaces;
    if (place < WATCH_COUNT &&
        socket_write(connection, "", 1, namespaces->fds, namespaces->fd_count) > 0)
        resident.watched[place] = (struct pollfd){g_steal_fd(&connection), POLLIN, 0};
}

/* A keeper that comes again has lost its stream, though the other end may not know that yet. */
static void read_token(int peer) {
    char token[TOKEN_BYTES] = "";
    if (recv(resident.watched[peer].fd, token, sizeof token - 1, MSG_DONTWAIT) <= 0) {
        drop_peer(peer);
        return;
    }
    for (int other = FIRST_PEER; other < WATCH_COUNT; other++)
        if (other != peer && strcmp(resident.tokens[other], token) == 0)
            drop_peer(other);
    memcpy(resident.tokens[peer], token, sizeof token);
}

static bool has_keeper(void) {
    for (int peer = FIRST_PEER; peer < WATCH_COUNT; peer++)
        if (resident.tokens[peer][0])
            return true;
    return false;
}

static void begin_ending(void) {
    resident.is_ending = true;
    if (resident.supervisor > 0)
        kill(resident.supervisor, SIGTERM);
}

/* A signal from outside the PID namespace has no sender. A command's counts for nothing. */
static void read_signal(void) {
    struct signalfd_siginfo received = {0};
    if (read(resident.watched[WATCH_SIGNALS].fd, &received, sizeof received) > 0 &&
        received.ssi_signo == SIGTERM && received.ssi_pid == 0) {
        resident.was_told_to_end = true;
        begin_ending();
    }
    for (pid_t ended = 0; (ended = waitpid(-1, NULL, WNOHANG | __WALL)) > 0;)
        if (ended == resident.supervisor)
            resident.supervisor = 0;
}

int resident_run(bool has_own_network, double lease_seconds) {
    enum { TURN_MILLISECONDS = 1000 };
    for (int i = 0; i < WATCH_COUNT; i++)
        resident.watched[i] = (struct pollfd){-1, POLLIN, 0};
    if (has_own_network && !isolation_make(&resident.namespaces))
        give_up("cannot make a network namespace");
    if ((resident.watched[WATCH_SIGNALS].fd = processes_watch_signals(SIGTERM)) < 0 ||
        (resident.watched[WATCH_LISTENER].fd = resident_listen(RESIDENT_SOCKET)) < 0)
        give_up("the resident cannot start");
    gint64 last_kept = monotonic_usec();
    for (gint64 next_start = 0; !resident.is_ending || resident.supervisor > 0;) {
        gint64 now = monotonic_usec();
        if (resident.supervisor <= 0 && now >= next_start) {
            next_start = now + G_USEC_PER_SEC;
            start_supervisor();
        }
        if (has_keeper())
            last_kept = now;
        else if (lease_seconds > 0 && now - last_kept > (gint64)usec_from_seconds(lease_seconds))
            begin_ending();
        if (poll(resident.watched, WATCH_COUNT, TURN_MILLISECONDS) <= 0)
            continue;
        for (int peer = FIRST_PEER; peer < WATCH_COUNT; peer++)
            if (resident.watched[peer].fd >= 0 && resident.watched[peer].revents)
                read_token(peer);
        if (resident.watched[WATCH_LISTENER].revents)
            admit_peer();
        if (resident.watched[WATCH_SIGNALS].revents)
            read_signal();
    }
    /* To Kubernetes a success means that the Job is done, and it then deletes the files. */
    if (resident.was_told_to_end)
        return EXIT_SIGNAL_BASE + SIGTERM;
    for (int peer = FIRST_PEER; peer < WATCH_COUNT; peer++)
        send(resident.watched[peer].fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    return EXIT_SUCCESS;
}

/* Its socket is abstract, so on a network that sandboxes share it could be another's. A process of
 * another PID namespace has no pid here. */
bool resident_is_there(void) {
    auto_fd connection = resident_socket(RESIDENT_SOCKET, false);
    struct ucred peer = {0};
    if (connection < 0)
        return false;
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    errno = EADDRINUSE;
    if (peer.pid == 0)
        give_up("it shares its network with another workspace; give each its own");
    return true;
}

int resident_end_all(char **arguments) {
    /* Anywhere else it would end the session of whoever had typed it. */
    errno = EPERM;
    if (strcmp(program_invocation_name, RESIDENT_GUEST) != 0 || geteuid() == 0)
        give_up("end-all is only for as-user");
    kill(-1, SIGKILL);
    remove(SERVICE_SETTINGS);
    return EXIT_SUCCESS;
}
