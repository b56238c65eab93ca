#include "daemon/keeper/standby.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/file.h"
#include "common/wire/guest-stream.h"
#include "common/wire/standby.h"

Standby *standby_new(const Keeper *keeper) {
    auto_fd successor = file_in_memory(&(pid_t){0}, sizeof(pid_t));
    int ends[2];
    if (successor < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    Standby standby = {ends[0], ends[1], g_steal_fd(&successor),
                       plan_environment(keeper->plan, VIEW_OWNER)};
    return g_memdup2(&standby, sizeof standby);
}

void standby_free(Standby *standby) {
    fd_clear(&standby->channel);
    fd_clear(&standby->far_end);
    fd_clear(&standby->successor);
    g_strfreev(standby->environment);
    g_free(standby);
}

void standby_enter(const Standby *standby, const Keeper *keeper, const Entry *entry, int program) {
    if (setns(keeper->sandbox[SANDBOX_PID], CLONE_NEWPID) < 0)
        _exit(EXIT_FAILURE);
    sandbox_confine(keeper->sandbox, keeper->plan, entry);
    /* Each may be where another must go. */
    int successor = fcntl(standby->successor, F_DUPFD, STANDBY_CHANNEL + 1);
    int channel = fcntl(standby->far_end, F_DUPFD, STANDBY_CHANNEL + 1);
    program = fcntl(program, F_DUPFD, STANDBY_CHANNEL + 1);
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
        dup2(successor, STANDBY_SUCCESSOR) >= 0 && dup2(channel, STANDBY_CHANNEL) >= 0)
        fexecve(program, (char *[]){"cordon-standby", NULL}, (char *[]){NULL});
    _exit(EXIT_FAILURE);
}

static pid_t noted(const Standby *standby) {
    pid_t pid = 0;
    return pread(standby->successor, &pid, sizeof pid, 0) == sizeof pid ? pid : 0;
}

bool standby_give(Standby *standby, const Plan *plan, const Entry *entry) {
    if (noted(standby) != STANDBY_IS_READY)
        return false;
    const int fds[] = {entry->stdio[0], entry->stdio[1], entry->stdio[2], entry->socket};
    standby->environment = plan_add_callers(plan, standby->environment, entry->variables);
    g_autoptr(GByteArray) body = sandbox_pack(standby->environment, entry, (GuestSpawn){0});
    return body->len <= STANDBY_COMMAND_BYTES_MAX &&
           socket_write(standby->channel, body->data, body->len, fds,
                        KEPT_FD + (entry->socket > 0)) >= 0;
}

/* The standby is the owner's process, so what it has noted counts only if that is the keeper's. */
pid_t standby_successor(const Standby *standby) {
    pid_t pid = noted(standby);
    return pid > 0 && waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0 ? pid
                                                                                            : 0;
}
