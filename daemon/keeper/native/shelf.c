#include "daemon/keeper/native/shelf.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/path.h"
#include "common/confine/tree.h"
#include "common/wire/channel.h"

/* Keepers of different versions share a shelf, so this and its descriptors never change. */
#define SHELF_MESSAGE "shelf"

enum { PATIENCE_MILLISECONDS = 50000, TRIES_MAX = 8 };

static Shelf prepared = {{-1, -1, -1}};

static bool make(Shelf *shelf, int host_mounts, GError **error) {
    int *fds = shelf->fds;
    if (prepared.fds[SHELF_ROOT] >= 0) {
        fds[SHELF_NAMESPACE] = g_steal_fd(&prepared.fds[SHELF_NAMESPACE]);
        fds[SHELF_ROOT] = g_steal_fd(&prepared.fds[SHELF_ROOT]);
        return true;
    }
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        (fds[SHELF_NAMESPACE] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot make a mount namespace");
    fds[SHELF_ROOT] = tree_new("tmpfs", (const char *[]){"mode", "0755", NULL}, 0, error);
    return tree_attach_at(fds[SHELF_ROOT], AT_FDCWD, runtime_dir(), error) &&
           ((fchdir(fds[SHELF_ROOT]) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
             umount2(".", MNT_DETACH) == 0 && setns(host_mounts, CLONE_NEWNS) == 0) ||
            fail_errno(error, "cannot make a place for layers"));
}

bool shelf_prepare(int host_mounts, GError **error) {
    if (prepared.fds[SHELF_ROOT] >= 0 || make(&prepared, host_mounts, error))
        return true;
    fd_clear_all(prepared.fds, SHELF_FD_COUNT);
    return false;
}

/* Gives a socket that is connected to the home's keepers, or listens if there are none. */
static int connect_or_listen(const char *home, bool *is_first) {
    struct stat status;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_autofree char *folder = runtime_path("shelves", NULL);
    mkdir(folder, 0700);
    auto_fd lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    auto_fd fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || lstat(home, &status) < 0 || flock(lock, LOCK_EX) < 0)
        return -1;
    /* By descriptor, since a user's folder may have a longer path than fits. */
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%lu-%lu", lock,
               status.st_dev, status.st_ino);
    *is_first = connect(fd, &address, sizeof address) < 0;
    if (*is_first && errno == ECONNREFUSED)
        unlink(address.sun_path);
    return !*is_first || (bind(fd, &address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0)
               ? g_steal_fd(&fd)
               : -1;
}

/* Each container has a door of its own, and the kernel names no user namespace outside that. */
static bool is_within_reach(int namespace) {
    auto_fd users = ioctl(namespace, NS_GET_USERNS);
    return users >= 0 || errno != EPERM;
}

bool shelf_is_needed(const Plan *plan) {
    return plan_has_layer(plan) && path_is_within(plan_stored_home(plan, VIEW_OWNER), VOLUMES_DIR);
}

bool shelf_open(Shelf *shelf, const Plan *plan, int host_mounts, bool may_join, GError **error) {
    const char *home = plan_stored_home(plan, VIEW_OWNER);
    *shelf = (Shelf){{-1, -1, -1}};
    if (!shelf_is_needed(plan))
        return true;
    /* The last keeper may end before it answers. */
    for (int tries = 0; tries < TRIES_MAX; tries++) {
        bool is_first = false;
        auto_fd fd = connect_or_listen(home, &is_first);
        g_auto(Message) message = {0};
        if (fd < 0)
            return fail_errno(error, "cannot share the layers over your caches");
        if (is_first) {
            shelf->fds[SHELF_LISTENER] = g_steal_fd(&fd);
            return make(shelf, host_mounts, error);
        }
        if (!may_join || poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MILLISECONDS) == 0)
            break;
        if (channel_receive(fd, &message) && message.fd_count == SHELF_FD_COUNT) {
            if (!is_within_reach(message.fds[SHELF_NAMESPACE]))
                return true;
            for (size_t i = 0; i < SHELF_FD_COUNT; i++)
                shelf->fds[i] = g_steal_fd(&message.fds[i]);
            return true;
        }
    }
    return fail(error, ERROR_FAILED, "another run in this project does not share its caches") ||
           hint(error, "End that run, or use --fresh.");
}

static int on_newcomer(sd_event_source *source, int listener, uint32_t events, void *data) {
    const Shelf *shelf = data;
    auto_fd newcomer = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (newcomer >= 0)
        channel_send(newcomer, SHELF_MESSAGE, NULL, shelf->fds, SHELF_FD_COUNT, NULL);
    return 0;
}

bool shelf_serve(Shelf *shelf, sd_event *loop, GError **error) {
    return shelf->fds[SHELF_LISTENER] < 0 ||
           succeeded(
               sd_event_add_io(loop, NULL, shelf->fds[SHELF_LISTENER], EPOLLIN, on_newcomer, shelf),
               "watch for other runs", error);
}
