#include "daemon/system/mailbox.h"

#include <sys/socket.h>

#include "common/base/address.h"
#include "common/base/host-paths.h"
#include "common/base/timer.h"
#include "common/wire/guest-stream.h"

/* After the owner's last run has started. */
#define LIFE_USEC (60ULL * G_USEC_PER_SEC)

typedef struct {
    uid_t owner;
    int ends[2];
    sd_event_source *timer;
} Mailbox;

static GPtrArray *mailboxes;

/* Not in the loop: the kernel takes a while to free the watches of a large tree. */
static void *close_ends(void *data) {
    g_autofree Mailbox *mailbox = data;
    fd_clear_all(mailbox->ends, 2);
    return NULL;
}

static int on_unused(sd_event_source *source, uint64_t now, void *data) {
    Mailbox *mailbox = data;
    g_ptr_array_remove_fast(mailboxes, mailbox);
    source_clear(&mailbox->timer);
    g_autoptr(GThread) closer = g_thread_try_new("closer", close_ends, mailbox, NULL);
    if (!closer)
        close_ends(mailbox);
    return 0;
}

static Mailbox *mailbox_of(uid_t owner) {
    FOR_EACH (Mailbox, mailbox, mailboxes)
        if (mailbox->owner == owner)
            return mailbox;
    g_autofree Mailbox *mailbox = g_memdup2(&(Mailbox){owner}, sizeof(Mailbox));
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, mailbox->ends) < 0)
        return NULL;
    /* The least, which has room for a few. */
    setsockopt(mailbox->ends[0], SOL_SOCKET, SO_SNDBUF, &(int){0}, sizeof(int));
    if (!mailboxes)
        mailboxes = g_ptr_array_new();
    g_ptr_array_add(mailboxes, mailbox);
    return g_steal_pointer(&mailbox);
}

void mailbox_send(uid_t owner, const char *id) {
    g_autofree char *path = runtime_path(id, MAILBOX_SOCKET);
    auto_fd keeper = unix_connect(path, SOCK_DGRAM | SOCK_NONBLOCK);
    Mailbox *mailbox = keeper >= 0 ? mailbox_of(owner) : NULL;
    if (!mailbox)
        return;
    socket_write(keeper, "", 1, mailbox->ends, 2);
    timer_set(&mailbox->timer, LIFE_USEC, on_unused, mailbox);
}
