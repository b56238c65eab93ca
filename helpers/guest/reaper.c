#include "helpers/guest/reaper.h"

#include <ftw.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/wire/exec.h"
#include "helpers/guest/processes.h"
#include "helpers/guest/start.h"

static int guest = -1;

static void report(int type, int value, int fd) {
    socket_write(guest, &(Report){type, value}, sizeof(Report), &fd, fd >= 0);
    fd_clear(&fd);
}

_Noreturn static void finish(int type, int value) {
    report(type, value, -1);
    _exit(EXIT_SUCCESS);
}

static void report_listener(int listener) {
    report(GUEST_LISTENER, 0, listener);
}

/* Other commands' pipes must end when those commands do. */
static void keep_only(const int *fds, size_t count) {
    for (int from = STDERR_FILENO + 1;;) {
        int next = guest >= from ? guest : INT_MAX;
        for (size_t i = 0; i < count; i++)
            if (fds[i] >= from)
                next = MIN(next, fds[i]);
        if (next > from && close_range(from, next - 1, 0) < 0)
            finish(GUEST_FAILED, errno);
        if (next == INT_MAX)
            return;
        from = next + 1;
    }
}

static int open_up(const char *path, const struct stat *status, int type, struct FTW *place) {
    if (type == FTW_D || type == FTW_DNR)
        chmod(path, 0700);
    return 0;
}

static int delete_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    remove(path);
    return 0;
}

static void delete_tree(const char *folder) {
    enum { OPEN_MAX = 16 };
    nftw(folder, open_up, OPEN_MAX, FTW_PHYS | FTW_MOUNT);
    nftw(folder, delete_entry, OPEN_MAX, FTW_PHYS | FTW_MOUNT | FTW_DEPTH);
}

static int read_order(void) {
    unsigned char order = 0;
    return TEMP_FAILURE_RETRY(read(guest, &order, 1)) == 1 ? order : SIGKILL;
}

typedef struct {
    pid_t first; /* 0 once it has been reaped */
    int exit_code;
} Tree;

/* False once nothing is left. */
static bool reap(Tree *tree) {
    bool had_first = tree->first > 0;
    for (siginfo_t end = {0}; waitid(P_ALL, 0, &end, WEXITED | WNOHANG | __WALL) == 0;
         end.si_pid = 0) {
        if (end.si_pid == 0) {
            if (had_first && !tree->first)
                report(GUEST_EXITED, tree->exit_code, -1);
            return true;
        }
        if (end.si_pid == tree->first)
            *tree = (Tree){0, exit_code_of(&end)};
    }
    return false;
}

static void obey(Tree *tree, int number) {
    if (number != SIGKILL) {
        /* To its process group, as a terminal would; a very young command has none yet. */
        if (tree->first > 0 && kill(-tree->first, number) < 0)
            kill(tree->first, number);
        return;
    }
    auto_pids children = {0};
    siginfo_t end = {0};
    pids_add_children(&children, getpid());
    processes_kill(&children);
    if (tree->first > 0 && waitid(P_PID, tree->first, &end, WEXITED) == 0)
        *tree = (Tree){0, exit_code_of(&end)};
    processes_end_all();
}

static int watch(pid_t first) {
    Tree tree = {first};
    struct pollfd watched[] = {{processes_watch_signals(SIGCHLD), POLLIN, 0}, {guest, POLLIN, 0}};
    /* With no descriptor to spare, it must look for itself. */
    int milliseconds = watched[0].fd < 0 ? 20 : -1;
    while (reap(&tree)) {
        struct signalfd_siginfo received;
        if (poll(watched, G_N_ELEMENTS(watched), milliseconds) > 0 && watched[1].revents)
            obey(&tree, read_order());
        G_GNUC_UNUSED ssize_t size = read(watched[0].fd, &received, sizeof received);
    }
    return tree.exit_code;
}

void reaper_run(const Frame *spawn, int socket, bool is_held) {
    Start start;
    char folder[] = "/tmp/.cordon-copy-XXXXXX";
    guest = socket;
    keep_only(spawn->fds, spawn->fd_count);
    if (!start_read(spawn, &start))
        finish(GUEST_FAILED, EMFILE);
    int order = is_held ? read_order() : ORDER_BEGIN;
    if (order != ORDER_BEGIN)
        finish(GUEST_ENDED, EXIT_SIGNAL_BASE + order);
    bool unpacks = start.body.asked.flags & SPAWN_UNPACKS;
    prctl(PR_SET_NAME, "cordon-command");
    pid_t first =
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || (unpacks && !mkdtemp(folder)) ? -1 : fork();
    if (first < 0)
        finish(GUEST_FAILED, errno);
    if (first == 0) {
        report(REPORT_FIRST_PID, getpid(), -1);
        start_command(&start, folder, report_listener);
    }
    keep_only(NULL, 0);
    int exit_code = watch(first);
    if (unpacks)
        delete_tree(folder);
    finish(GUEST_ENDED, exit_code);
}
