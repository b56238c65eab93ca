#include "daemon/keeper/drivers/host-listener.h"

#include <sys/socket.h>

#include "common/base/error.h"
#include "common/wire/channel.h"
#include "daemon/keeper/drivers/drivers.h"

typedef struct {
    Address address;
    unsigned port;
} Request;

static int child = -1;

/* It answers with an errno, and after a zero with the listener. */
static void serve(const void *unused) {
    Request request;
    while (recv(STDIN_FILENO, &request, sizeof request, 0) == sizeof request) {
        auto_fd listener = listener_open(&request.address, request.port, SOCK_STREAM);
        int failure = listener < 0 ? errno : 0;
        if (send(STDIN_FILENO, &failure, sizeof failure, MSG_NOSIGNAL) < 0 ||
            (!failure && !channel_send(STDIN_FILENO, "listener", NULL, &listener, 1, NULL)))
            break;
    }
}

bool host_listener_leave_child(GError **error) {
    child = child_leave_behind("cordon-ports", serve, NULL);
    return child >= 0 || fail_errno(error, "cannot start a process for the published ports");
}

static int on_child_gone(sd_event_source *source, int fd, uint32_t events, void *keeper) {
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_FAILED, "the process that publishes its ports has ended");
    error_add_hint(&error, "cordon start brings it back.");
    keeper_fail(keeper, error);
}

bool host_listener_watch(Keeper *keeper, GError **error) {
    return child < 0 ||
           succeeded(sd_event_add_io(keeper->loop, NULL, child, EPOLLRDHUP, on_child_gone, keeper),
                     "watch the published ports", error);
}

int host_listener_open(const Address *address, unsigned port) {
    Request request = {*address, port};
    g_auto(Message) message = {0};
    int failure = EPIPE;
    if (send(child, &request, sizeof request, MSG_NOSIGNAL) > 0 &&
        TEMP_FAILURE_RETRY(recv(child, &failure, sizeof failure, 0)) > 0 && !failure &&
        channel_receive(child, &message) && message.fd_count == 1)
        return g_steal_fd(&message.fds[0]);
    errno = failure ? failure : EPIPE;
    return -1;
}
