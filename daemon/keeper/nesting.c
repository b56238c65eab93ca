/* Without sandbox.nesting, the filter asks the keeper about each new namespace. The answer is
 * always no, but a command that then fails can be told which setting it lacks. */

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/variant.h"
#include "daemon/keeper/keeper.h"

static int on_question(sd_event_source *source, int listener, uint32_t events, void *keeper) {
    struct seccomp_notif question = {0};
    if (!(events & EPOLLIN)) {
        sd_event_source_disable_unref(source);
    } else if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &question) == 0) {
        const char *command = NULL;
        sd_event_source_get_description(source, &command);
        command_add_refusal(keeper, command,
                            "a program tried to make a sandbox of its own; to allow that, set "
                            "sandbox.nesting: true, or pass --nesting");
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){.id = question.id, .error = -EPERM});
    }
    return 0;
}

static int on_listener(sd_event_source *unused, int fd, uint32_t events, void *data) {
    Keeper *keeper = data;
    g_auto(Message) message = {0};
    sd_event_source *source = NULL;
    if (channel_receive(fd, &message) && message.fd_count == 1 &&
        sd_event_add_io(keeper->loop, &source, message.fds[0], EPOLLIN, on_question, keeper) >= 0) {
        sd_event_source_set_io_fd_own(source, true);
        sd_event_source_set_description(source, dict_string(message.body, "command"));
        message.fd_count = 0;
    }
    return 0;
}

void nesting_hand_over(const Keeper *keeper, const char *command, int listener) {
    GVariantBuilder body = DICT_BUILDER;
    dict_add(&body, "command", "s", command);
    channel_send(keeper->filter_listeners[1], "listener", &body, &listener, 1, NULL);
}

bool nesting_watch(Keeper *keeper, GError **error) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, keeper->filter_listeners) < 0)
        return fail_errno(error, "cannot make a socket");
    return succeeded(sd_event_add_io(keeper->loop, NULL, keeper->filter_listeners[0], EPOLLIN,
                                     on_listener, keeper),
                     "watch the filter", error);
}
