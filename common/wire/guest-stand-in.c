#include "common/wire/guest-stand-in.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static int socket_option(int fd, int name) {
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

Kind kind_of(int fd) {
    int type = socket_option(fd, SO_TYPE);
    if (type && socket_option(fd, SO_ACCEPTCONN))
        return type == SOCK_STREAM ? KIND_STREAM_LISTENER : KIND_PACKET_LISTENER;
    if (type)
        return type == SOCK_STREAM ? KIND_STREAM : KIND_PACKETS;
    if (isatty(fd))
        return KIND_TERMINAL;
    return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ? KIND_SINK : KIND_SOURCE;
}

static struct sockaddr_un address_of(int fd, const char *rest) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", fd, rest);
    return address;
}

static bool set_nonblocking(int fd) {
    return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) == 0;
}

int original_open(int fd, Kind kind) {
    /* A pipe is opened anew if it can be, since its sender may still wait on that end. */
    struct sockaddr_un path = address_of(fd, "");
    int mode = (kind == KIND_SINK ? O_WRONLY : O_RDONLY) | O_NONBLOCK | O_CLOEXEC;
    auto_fd copy = fcntl(fd, F_GETPIPE_SZ) > 0 ? open(path.sun_path, mode) : -1;
    if (copy < 0)
        copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && (kind_is_socket(kind) || set_nonblocking(copy)) ? g_steal_fd(&copy) : -1;
}

int32_t terminal_size_of(int fd) {
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    return (int32_t)((uint32_t)size.ws_row << 16 | size.ws_col);
}

void terminal_resize(int fd, int32_t size) {
    ioctl(fd, TIOCSWINSZ, &(struct winsize){(uint32_t)size >> 16, size & 0xFFFF});
}

/* The original does the echo and the line editing, so this one passes bytes as they are. */
static bool make_terminal(int ends[2]) {
    struct termios modes;
    if (openpty(&ends[0], &ends[1], NULL, NULL, NULL) < 0 || tcgetattr(ends[1], &modes) < 0)
        return false;
    cfmakeraw(&modes);
    return tcsetattr(ends[1], TCSANOW, &modes) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
}

static int type_of(Kind kind) {
    return kind == KIND_STREAM || kind == KIND_STREAM_LISTENER ? SOCK_STREAM : SOCK_SEQPACKET;
}

/* Once its name has gone, only a descriptor of its file leads to it. */
static bool make_listener(Kind kind, const char *folder, int ends[2]) {
    auto_fd at = folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    struct sockaddr_un address = address_of(at, "/stand-in");
    /* As leader.c makes them. */
    int flags = SOCK_CLOEXEC | (kind == KIND_PACKET_LISTENER ? SOCK_NONBLOCK : 0);
    if (at < 0 || (ends[0] = socket(AF_UNIX, type_of(kind) | flags, 0)) < 0 ||
        bind(ends[0], (struct sockaddr *)&address, sizeof address) < 0)
        return false;
    ends[1] = open(address.sun_path, O_PATH | O_CLOEXEC);
    return unlink(address.sun_path) == 0 && ends[1] >= 0 && listen(ends[0], SOMAXCONN) == 0;
}

int stand_in_make(Kind kind, const char *folder, int *near) {
    auto_fd_pair ends[2] = {-1, -1};
    int own = kind != KIND_SINK;
    bool is_made =
        kind_is_listener(kind)  ? make_listener(kind, folder, ends)
        : kind_is_socket(kind)  ? socketpair(AF_UNIX, type_of(kind) | SOCK_CLOEXEC, 0, ends) == 0
        : kind == KIND_TERMINAL ? make_terminal(ends) && set_nonblocking(ends[own])
                                : pipe2(ends, O_CLOEXEC) == 0 && set_nonblocking(ends[own]);
    if (!is_made)
        return -1;
    *near = g_steal_fd(&ends[own]);
    return g_steal_fd(&ends[!own]);
}

int stand_in_connect(int near, Kind kind) {
    struct sockaddr_un address = address_of(near, "");
    auto_fd fd = socket(AF_UNIX, type_of(kind) | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0
               ? g_steal_fd(&fd)
               : -1;
}
