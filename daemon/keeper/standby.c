#include "daemon/keeper/standby.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "common/base/dict-type.h"
#include "common/base/quantity.h"
#include "common/base/variant.h"
#include "common/wire/channel.h"
#include "daemon/keeper/spawner.h"

/* The part of an Entry that comes with its command. Both sides are the same program. */
#define ASSIGNMENT "assignment"
#define ASSIGNMENT_FIELDS(F)                                                                       \
    F(BYTES_LIST, argv, "argv")                                                                    \
    F(BYTES, cwd, "cwd")                                                                           \
    F(FLAG, relayed, "relayed")                                                                    \
    F(VALUE, input, "input", "ay")                                                                 \
    F(VALUE, session_options, "session", "a{sv}")                                                  \
    F(VALUE, variables, "variables", "a{ss}")
DICT_TYPE(Assignment, assignment, ASSIGNMENT_FIELDS)

/* The descriptors that come with it. */
enum { ASSIGNED_SOCKET = 3, ASSIGNED_FD_COUNT };
/* Above those, and above the one that sandbox_run() keeps. */
enum { CHANNEL_FD = 16 };

typedef struct {
    const Plan *plan;
    GStrv environment;
    Message message;
} Standby;

static int run_command(void *data) {
    const Standby *standby = data;
    const Message *message = &standby->message;
    Assignment given = assignment_read(message->body);
    Entry entry = {.argv = (char **)given.argv,
                   .cwd = given.cwd,
                   .relayed = given.relayed,
                   .input = given.input,
                   .session_options = given.session_options,
                   .socket = message->fd_count > ASSIGNED_SOCKET ? message->fds[ASSIGNED_SOCKET] : 0,
                   .start_signal = CHANNEL_FD};
    launch_reset(message->fds);
    sandbox_run(&entry, -1, plan_add_callers(standby->plan, standby->environment, given.variables));
}

void standby_wait(const Keeper *keeper, const Entry *entry, int channel, pid_t *successor) {
    /* Not on the stack, which the command's process outlives. */
    static Standby standby;
    standby = (Standby){keeper->plan, plan_environment(keeper->plan, entry->view)};
    char *stack = g_malloc(MIB);
    prctl(PR_SET_NAME, "cordon-standby");
    if (setns(keeper->sandbox[SANDBOX_PID], CLONE_NEWPID) < 0)
        _exit(EXIT_FAILURE);
    sandbox_confine(keeper->sandbox, keeper->plan, entry);
    if (dup2(channel, CHANNEL_FD) < 0 || close_range(STDERR_FILENO + 1, CHANNEL_FD - 1, 0) < 0 ||
        close_range(CHANNEL_FD + 1, ~0U, 0) < 0 || !channel_receive(CHANNEL_FD, &standby.message) ||
        !message_is(&standby.message, ASSIGNMENT))
        _exit(EXIT_FAILURE);
    if (clone(run_command, stack + MIB, CLONE_VM | CLONE_PARENT | CLONE_PARENT_SETTID | SIGCHLD,
              &standby, successor) > 0)
        _exit(EXIT_SUCCESS);
    GError *error = NULL;
    spawner_fail(&error);
    dup2(standby.message.fds[STDERR_FILENO], STDERR_FILENO);
    message_print(error->message);
    _exit(EXIT_CORDON_FAILED);
}

bool standby_give(int channel, const Entry *entry) {
    const int fds[ASSIGNED_FD_COUNT] = {entry->stdio[0], entry->stdio[1], entry->stdio[2],
                                        entry->socket};
    GVariantBuilder body = DICT_BUILDER;
    assignment_add(&body, &(Assignment){(const char *const *)entry->argv, entry->cwd, entry->relayed,
                                        entry->input, entry->session_options, entry->variables});
    return channel_send_short(channel, ASSIGNMENT, &body, fds, ASSIGNED_SOCKET + (entry->socket > 0),
                        NULL);
}

pid_t *standby_new_successor(void) {
    void *page =
        mmap(NULL, sizeof(pid_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return page == MAP_FAILED ? NULL : page;
}

void standby_free_successor(pid_t *successor) {
    munmap(successor, sizeof *successor);
}
