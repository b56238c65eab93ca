#include "daemon/support/shield.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/error.h"
#include "common/exec.h"
#include "common/file.h"
#include "daemon/support/sandbox.h"

enum { CHUNK_BYTES = 65536, PIPE_CHUNKS_MAX = 16 };

static bool copy_chunk(int output) {
    char bytes[CHUNK_BYTES];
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
    /* Bounded, since what the command left behind may write for ever. */
    for (int chunk = 0; chunk < PIPE_CHUNKS_MAX && copy_chunk(output); chunk++)
        continue;
    siginfo_t info = {0};
    _exit(waitid(P_PID, child, &info, WEXITED) < 0 ? EXIT_CORDON_FAILED : exit_code_of(&info));
}

bool shield_output(GVariant *bytes, GError **error) {
    auto_fd_pair input[2] = {-1, -1};
    auto_fd_pair output[2] = {-1, -1};
    pid_t child = -1;
    if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0 || (child = fork()) < 0)
        return fail_errno(error, "cannot start the command");
    fd_clear(&input[1]);
    if (child > 0) {
        fd_clear(&output[1]);
        relay(output[0], child);
    }
    auto_fd file =
        bytes ? file_in_memory(g_variant_get_data(bytes), g_variant_get_size(bytes)) : -1;
    if (dup2(bytes ? file : input[0], STDIN_FILENO) < 0 || dup2(output[1], STDOUT_FILENO) < 0 ||
        dup2(output[1], STDERR_FILENO) < 0)
        return fail_errno(error, "cannot set up the command's descriptors");
    return true;
}
