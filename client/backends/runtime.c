/* Where an instance's files are, and how its background processes are started, found and ended. */

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "client/backends/backend.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/path.h"

const char *state_folder(void) {
    g_autofree char *written = g_build_filename(g_get_home_dir(), USER_STATE_DIR, NULL);
    g_autofree char *real = path_resolve(written);
    return g_intern_string(real);
}

char *instance_runtime_path(const Instance *instance, const char *name) {
    return g_build_filename(instance->runtime, name, NULL);
}

int stop_pipe_hold(const Instance *instance, const char *name) {
    g_autofree char *path = instance_runtime_path(instance, name);
    mkfifo(path, 0600);
    /* For writing too, so that it never reads as ended. */
    return open(path, O_RDWR | O_CLOEXEC);
}

static int open_if_held(const Instance *instance, const char *name) {
    g_autofree char *path = instance_runtime_path(instance, name);
    return open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

bool stop_pipe_is_held(const Instance *instance, const char *name) {
    auto_fd stop_pipe = open_if_held(instance, name);
    return stop_pipe >= 0;
}

bool stop_pipe_end_holders(const Instance *instance, const char *name, GError **error) {
    enum { PATIENCE_MILLISECONDS = 30000 };
    auto_fd stop_pipe = open_if_held(instance, name);
    return stop_pipe < 0 || write(stop_pipe, "", 1) < 0 ||
           TEMP_FAILURE_RETRY(poll(&(struct pollfd){stop_pipe, 0, 0}, 1, PATIENCE_MILLISECONDS)) >
               0 ||
           fail(error, ERROR_FAILED, "a process of %s does not end (%s)", instance->name, name);
}

static void keep_only(const int *fds, size_t count) {
    g_autofree int *moved = g_new(int, count);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (size_t i = 0; i < count; i++)
        moved[i] = fcntl(fds[i] < 0 ? nothing : fds[i], F_DUPFD_CLOEXEC, count);
    for (size_t i = 0; i < count; i++)
        if (dup3(moved[i], (int)i, i > STDERR_FILENO ? O_CLOEXEC : 0) < 0)
            _exit(EXIT_CORDON_FAILED);
    close_range(count, ~0U, 0);
}

bool detach(const int *fds, size_t count, GError **error) {
    int status = -1;
    pid_t child = fork();
    if (child != 0) {
        if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status != 0)
            error_set(error, ERROR_FAILED, "cannot start a process");
        return false;
    }
    keep_only(fds, count);
    if (setsid() < 0 || chdir("/") < 0 || (child = fork()) != 0)
        _exit(child > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    return true;
}
