#include "helpers/guest/door.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

static bool write_map(const char *path, unsigned inside, unsigned outside) {
    auto_fd file = open(path, O_WRONLY | O_CLOEXEC);
    return file >= 0 && dprintf(file, "%u %u 1\n", inside, outside) > 0;
}

static bool make_namespaces(DoorShape shape, Frame *made) {
    const char *const names[DOOR_FD_COUNT] = {"user", shape.name};
    GuestIds inside = shape.ids;
    GuestIds outside = {geteuid(), getegid()};
    /* Otherwise its files in /proc are root's. */
    if (prctl(PR_SET_DUMPABLE, 1) < 0 || unshare(CLONE_NEWUSER | shape.kind) < 0)
        return false;
    auto_fd groups = open("/proc/self/setgroups", O_WRONLY | O_CLOEXEC);
    auto_fd folder = open("/proc/self/ns", O_PATH | O_CLOEXEC);
    if (groups < 0 || dprintf(groups, "deny") < 0 ||
        !write_map("/proc/self/uid_map", inside.uid, outside.uid) ||
        !write_map("/proc/self/gid_map", inside.gid, outside.gid))
        return false;
    for (; made->fd_count < DOOR_FD_COUNT; made->fd_count++)
        if ((made->fds[made->fd_count] = openat(folder, names[made->fd_count], O_RDONLY)) < 0)
            return false;
    return !shape.finish || shape.finish(made);
}

void door_make(DoorShape shape, Frame *answer) {
    auto_fd_pair ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (child == 0) {
        Frame made = {0};
        bool is_sent = make_namespaces(shape, &made) &&
                       socket_write(ends[1], "", 1, made.fds, made.fd_count) > 0;
        _exit(is_sent ? EXIT_SUCCESS : errno);
    }
    siginfo_t end = {0};
    if (child < 0 || waitid(P_PID, child, &end, WEXITED) < 0)
        answer->value = errno;
    else if (socket_read(ends[0], &(char){0}, 1, answer) <= 0)
        answer->value = end.si_code == CLD_EXITED && end.si_status ? end.si_status : EPERM;
}

void door_open(const Frame *question, Frame *answer) {
    DoorShape shape = {.kind = CLONE_NEWNS, .name = "mnt"};
    memcpy(&shape.ids, question->body, MIN(question->size, sizeof shape.ids));
    door_make(shape, answer);
}
