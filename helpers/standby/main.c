/* cordon-standby: waits, already confined, for a workspace's next command. See
 * common/wire/standby.h. */
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "common/base/give-up.h"
#include "common/confine/spawn-body.h"
#include "common/wire/guest-stream.h"
#include "common/wire/standby.h"

/* As it may search the PATH and run a script with any arguments. Untouched pages cost nothing. */
enum { STACK_BYTES = 1024 * 1024 };

/* Not on the stack, which the command's process would share with this one's last steps. */
static struct {
    Frame frame;
    SpawnBody body;
    char bytes[STANDBY_COMMAND_BYTES_MAX];
} command;

static int run(void *unused) {
    const Frame *frame = &command.frame;
    launch_reset(frame->fds);
    launch_close_the_rest(frame->fd_count > KEPT_FD ? frame->fds[KEPT_FD] : -1, STANDBY_CHANNEL);
    launch_wait(STANDBY_CHANNEL);
    launch_program(&command.body.program);
}

static bool receive(void) {
    if (poll(&(struct pollfd){STANDBY_CHANNEL, POLLIN, 0}, 1, -1) < 0)
        return false;
    ssize_t size =
        socket_read(STANDBY_CHANNEL, command.bytes, sizeof command.bytes, &command.frame);
    return size > 0 && command.frame.fd_count >= KEPT_FD &&
           spawn_body_read(command.bytes, size, &command.body);
}

int main(void) {
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NAME, "cordon-standby") < 0)
        return EXIT_CORDON_FAILED;
    pid_t *successor =
        mmap(NULL, sizeof *successor, PROT_WRITE, MAP_SHARED | MAP_POPULATE, STANDBY_SUCCESSOR, 0);
    char *stack = allocate(STACK_BYTES);
    if (successor == MAP_FAILED)
        return EXIT_CORDON_FAILED;
    *successor = STANDBY_IS_READY;
    if (!receive())
        return EXIT_CORDON_FAILED;
    /* A new process is the only way into the PID namespace. It takes this one's memory over. */
    if (clone(run, stack + STACK_BYTES, CLONE_VM | CLONE_PARENT | CLONE_PARENT_SETTID | SIGCHLD,
              NULL, successor) > 0)
        _exit(EXIT_SUCCESS);
    bool is_full = errno == EAGAIN;
    dup2(command.frame.fds[STDERR_FILENO], STDERR_FILENO);
    give_up("%s", is_full ? NO_TASK_LEFT : "cannot start the command");
}
