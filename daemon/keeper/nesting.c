#include "daemon/keeper/nesting.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/wire/channel.h"

struct Nesting {
    Notes *notes;
    int ends[2]; /* commands send their listeners on the second */
};

Nesting *nesting_new(Notes *notes) {
    Nesting *nesting = g_new(Nesting, 1);
    *nesting = (Nesting){notes, {-1, -1}};
    return nesting;
}

static int on_question(sd_event_source *source, int listener, uint32_t events, void *notes) {
    struct seccomp_notif question = {0};
    if (!(events & EPOLLIN)) {
        sd_event_source_disable_unref(source);
    } else if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &question) == 0) {
        const char *command = NULL;
        sd_event_source_get_description(source, &command);
        notes_add_refusal(notes, command,
                          "a program tried to make a sandbox of its own; to allow that, set "
                          "sandbox.nesting: true, or pass --nesting");
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){.id = question.id, .error = -EPERM});
    }
    return 0;
}

static int on_listener(sd_event_source *channel, int fd, uint32_t events, void *data) {
    const Nesting *nesting = data;
    g_auto(Message) message = {0};
    sd_event_source *source = NULL;
    if (channel_receive(fd, &message) && message.fd_count == 1 &&
        sd_event_add_io(sd_event_source_get_event(channel), &source, message.fds[0], EPOLLIN,
                        on_question, nesting->notes) >= 0) {
        g_auto(FilterListener) listener = filter_listener_read(message.body);
        sd_event_source_set_io_fd_own(source, true);
        sd_event_source_set_description(source, listener.command);
        message.fd_count = 0;
    }
    return 0;
}

void nesting_hand_over(const Nesting *nesting, const char *command, int listener) {
    channel_send_dict(nesting->ends[1], "listener",
                      filter_listener_pack(&(FilterListener){command}), &listener, 1, NULL);
}

bool nesting_watch(Nesting *nesting, sd_event *loop, GError **error) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, nesting->ends) < 0)
        return fail_errno(error, "cannot make a socket");
    return succeeded(sd_event_add_io(loop, NULL, nesting->ends[0], EPOLLIN, on_listener, nesting),
                     "watch the filter", error);
}
