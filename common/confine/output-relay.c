#include "common/confine/output-relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/base/give-up.h"
#include "common/base/quantity.h"
#include "common/wire/exec.h"

static bool copy_chunk(int output) {
    static char bytes[CHUNK_BYTES];
    ssize_t size = read(output, bytes, sizeof bytes);
    return size > 0 && write(STDOUT_FILENO, bytes, size) == size;
}

G_NORETURN static void relay(int output, pid_t child) {
    prctl(PR_SET_NAME, "cordon-relay");
    struct pollfd watched[] = {{output, POLLIN, 0}, {pidfd_open(child, 0), POLLIN, 0}};
    if (watched[1].fd < 0 || fcntl(output, F_SETFL, O_NONBLOCK) < 0)
        _exit(EXIT_CORDON_FAILED);
    while (TEMP_FAILURE_RETRY(poll(watched, 2, -1)) > 0 && !watched[1].revents)
        if (!copy_chunk(output) && (watched[0].revents & POLLHUP))
            watched[0].fd = -1;
    for (int chunk = 0; chunk < LAST_CHUNKS_MAX && copy_chunk(output); chunk++)
        continue;
    siginfo_t info = {0};
    _exit(waitid(P_PID, child, &info, WEXITED) < 0 ? EXIT_CORDON_FAILED : exit_code_of(&info));
}

typedef struct {
    int input, output;
    void (*execute)(const void *);
    const void *data;
} Child;

static int run_child(void *data) {
    const Child *child = data;
    if (dup2(child->input, STDIN_FILENO) < 0 || dup2(child->output, STDOUT_FILENO) < 0 ||
        dup2(child->output, STDERR_FILENO) < 0)
        return EXIT_CORDON_FAILED;
    child->execute(child->data);
    return EXIT_CORDON_FAILED;
}

void output_relay_run(const void *bytes, size_t size, void (*execute)(const void *),
                      const void *data) {
    int input[2];
    int output[2];
    int file = bytes ? memfd_create("input", MFD_CLOEXEC) : -1;
    if ((bytes && pwrite(file, bytes, size, 0) != (ssize_t)size) || pipe2(input, O_CLOEXEC) < 0 ||
        pipe2(output, O_CLOEXEC) < 0)
        give_up("cannot set up the command's descriptors");
    fd_clear(&input[1]);
    /* As posix_spawn does: a second copy of the keeper's memory would cost a tenth of a Run. */
    char *stack = malloc(MIB);
    Child child = {bytes ? file : input[0], output[1], execute, data};
    pid_t pid =
        stack ? clone(run_child, stack + MIB, CLONE_VM | CLONE_VFORK | SIGCHLD, &child) : -1;
    if (pid < 0)
        give_up("cannot start the command");
    fd_clear(&output[1]);
    relay(output[0], pid);
}
