#include "helpers/guest/isolation.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/give-up.h"
#include "common/wire/resident.h"
#include "helpers/guest/door.h"
#include "helpers/guest/start.h"

int loopback_listen(unsigned port, bool is_v6) {
    struct sockaddr_in v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    auto_fd fd = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   (is_v6 ? bind(fd, (struct sockaddr *)&v6, sizeof v6)
                          : bind(fd, (struct sockaddr *)&v4, sizeof v4)) == 0 &&
                   listen(fd, SOMAXCONN) == 0
               ? g_steal_fd(&fd)
               : -1;
}

static bool set_up_network(Frame *made) {
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    auto_fd any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return any >= 0 && ioctl(any, SIOCSIFFLAGS, &loopback) == 0 &&
           (made->fds[made->fd_count++] = loopback_listen(PROXY_PORT, false)) >= 0;
}

bool isolation_make(Frame *made) {
    door_make((DoorShape){{geteuid(), getegid()}, CLONE_NEWNET, "net", set_up_network}, made);
    errno = made->value;
    return made->value == 0;
}

void isolation_enter(Frame *made) {
    if (made->fd_count == 0)
        return;
    auto_fd filter = open(RESIDENT_FILTER, O_RDONLY | O_CLOEXEC);
    if (filter < 0 || setns(made->fds[RESIDENT_USERS], CLONE_NEWUSER) < 0 ||
        setns(made->fds[RESIDENT_NETWORK], CLONE_NEWNET) < 0)
        give_up("cannot join the workspace's network");
    fd_clear_all(made->fds, made->fd_count);
    launch_load_filter(filter, false);
    drop_capabilities();
}

int isolation_try(char **arguments) {
    if (!isolation_make(&(Frame){0}))
        give_up("cannot make a network namespace");
    return EXIT_SUCCESS;
}

/* The kernel does the waiting, so a lack of CPU time cannot make an open port seem closed. */
static bool can_connect(const char *address, const char *port) {
    enum { PATIENCE_MILLISECONDS = 500 };
    struct sockaddr_in v4 = {AF_INET, htons(strtoul(port, NULL, 10))};
    struct sockaddr_in6 v6 = {AF_INET6, v4.sin_port};
    bool is_v4 = inet_pton(AF_INET, address, &v4.sin_addr) == 1;
    errno = EINVAL;
    if (!v4.sin_port || (!is_v4 && inet_pton(AF_INET6, address, &v6.sin6_addr) != 1))
        give_up("cannot try port %s of %s", port, address);
    auto_fd fd = socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct pollfd outcome = {fd, POLLOUT, 0};
    if (fd < 0)
        give_up("cannot make a socket");
    bool has_begun = (is_v4 ? connect(fd, (struct sockaddr *)&v4, sizeof v4)
                            : connect(fd, (struct sockaddr *)&v6, sizeof v6)) == 0 ||
                     errno == EINPROGRESS;
    if (has_begun && poll(&outcome, 1, PATIENCE_MILLISECONDS) < 0)
        give_up("cannot wait for a connection");
    return has_begun && outcome.revents == POLLOUT;
}

/* It counts as closed after two failures in a row, since a packet can also be lost by chance. */
int isolation_expect(char **arguments) {
    enum { PAUSE_MICROSECONDS = 200000 };
    bool wants_open = strcmp(arguments[0], "open") == 0;
    int64_t end = monotonic_usec() + strtoll(arguments[3], NULL, 10) * G_USEC_PER_SEC;
    for (int failures = 0;;) {
        failures = can_connect(arguments[1], arguments[2]) ? 0 : failures + 1;
        if (wants_open ? failures == 0 : failures == 2)
            return EXIT_SUCCESS;
        if (!wants_open && failures == 1)
            continue;
        if (monotonic_usec() >= end)
            return EXIT_FAILURE;
        usleep(PAUSE_MICROSECONDS);
    }
}

int isolation_run_as_user(char **arguments) {
    struct stat user = {0};
    int filter = open(RESIDENT_FILTER, O_RDONLY | O_CLOEXEC);
    bool is_installed = filter >= 0 && stat(RESIDENT_SERVICE_DIR, &user) == 0;
    errno = is_installed ? EINVAL : errno;
    if (!is_installed || user.st_uid == 0 || user.st_gid == 0 || setgroups(0, NULL) < 0 ||
        setgid(user.st_gid) < 0 || setuid(user.st_uid) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        give_up("cannot become the workspace's user");
    launch_load_filter(filter, false);
    /* The verb's place takes the program's name. */
    *--arguments = RESIDENT_GUEST;
    execve(RESIDENT_GUEST, arguments, (char *[]){"PATH=" SYSTEM_PATH, NULL});
    give_up("cannot run " RESIDENT_GUEST);
}
