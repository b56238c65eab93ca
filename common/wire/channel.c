#include "common/wire/channel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/address.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/variant.h"

enum { BODY_MAX = 16 * 1024 * 1024 };

/* A packet has the body's size. The body itself travels in a memfd, the last descriptor, since a
 * command line can outgrow a packet. A short one may follow its size instead. */
enum { SHORT_MAX = 4000 };

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE((MESSAGE_FDS_MAX + 1) * sizeof(int))];
} Control;

void message_clear(Message *message) {
    g_clear_pointer(&message->body, g_variant_unref);
    fd_clear_all(message->fds, message->fd_count);
    message->fd_count = 0;
}

bool message_is(const Message *message, const char *type) {
    return g_str_equal(dict_string(message->body, "type"), type);
}

/* Takes `dict`, which is floating. */
static bool send_packet(int channel, GVariant *dict, bool may_be_short, const int *fds,
                        size_t fd_count, GError **error) {
    g_assert(fd_count <= MESSAGE_FDS_MAX);
    g_autoptr(GVariant) body = g_variant_ref_sink(dict);
    size_t size = g_variant_get_size(body);
    bool is_short = may_be_short && size <= SHORT_MAX;
    auto_fd memory = is_short ? -1 : file_in_memory(g_variant_get_data(body), size);
    if (!is_short && memory < 0)
        return fail_errno(error, "cannot prepare a message");

    int all[MESSAGE_FDS_MAX + 1];
    for (size_t i = 0; i < fd_count; i++)
        all[i] = fds[i];
    all[fd_count] = memory;
    size_t length = (fd_count + !is_short) * sizeof(int);
    Control control = {.space = {0}};
    control.header.cmsg_len = CMSG_LEN(length);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), all, length);
    struct iovec packet[] = {{&size, sizeof size}, {(void *)g_variant_get_data(body), size}};
    struct msghdr header = {.msg_iov = packet,
                            .msg_iovlen = 1 + is_short,
                            .msg_control = &control,
                            .msg_controllen = length ? CMSG_SPACE(length) : 0};
    return sendmsg(channel, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ||
           fail_errno(error, "cannot reach the workspace");
}

static GVariant *end_with_type(GVariantBuilder *body, const char *type) {
    g_auto(GVariantBuilder) empty = DICT_BUILDER;
    body = body ? body : &empty;
    dict_add(body, "type", "s", type);
    return g_variant_builder_end(body);
}

bool channel_send(int channel, const char *type, GVariantBuilder *body, const int *fds,
                  size_t fd_count, GError **error) {
    return send_packet(channel, end_with_type(body, type), false, fds, fd_count, error);
}

bool channel_send_short(int channel, const char *type, GVariantBuilder *body, const int *fds,
                        size_t fd_count, GError **error) {
    return send_packet(channel, end_with_type(body, type), true, fds, fd_count, error);
}

bool channel_send_dict(int channel, const char *type, GVariant *body, const int *fds,
                       size_t fd_count, GError **error) {
    g_autoptr(GVariant) owned = g_variant_ref_sink(body);
    GVariantBuilder entries = DICT_BUILDER;
    FOR_EACH_CHILD (entry, owned)
        g_variant_builder_add_value(&entries, entry);
    return channel_send(channel, type, &entries, fds, fd_count, error);
}

/* A sender is not trusted with root's memory or time: only a memfd has seals. */
static GBytes *read_body(int memory, size_t size) {
    if (fcntl(memory, F_GET_SEALS) < 0)
        return NULL;
    g_autofree char *data = g_malloc(size);
    return pread(memory, data, size, 0) == (ssize_t)size
               ? g_bytes_new_take(g_steal_pointer(&data), size)
               : NULL;
}

bool channel_receive(int channel, Message *message) {
    return channel_receive_up_to(channel, BODY_MAX, message);
}

bool channel_receive_up_to(int channel, size_t size_max, Message *message) {
    size_t size = 0;
    Control control = {.space = {0}};
    char rest[SHORT_MAX];
    struct iovec packet[] = {{&size, sizeof size}, {rest, sizeof rest}};
    struct msghdr header = {.msg_iov = packet,
                            .msg_iovlen = G_N_ELEMENTS(packet),
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC));
    if (received < 0)
        return false;

    int all[sizeof control / sizeof(int)];
    size_t count =
        CMSG_FIRSTHDR(&header) ? (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    memcpy(all, CMSG_DATA(&control.header), count * sizeof(int));
    /* An empty packet reads as the end, and may still bring descriptors. */
    if (received == 0) {
        fd_clear_all(all, count);
        return false;
    }
    bool is_short = (size_t)received > sizeof size;
    /* A message that lost descriptors, as when there are too many open, arrives with no type. */
    bool is_whole = count >= !is_short && count - !is_short <= MESSAGE_FDS_MAX &&
                    size <= size_max && !(header.msg_flags & (MSG_CTRUNC | MSG_TRUNC));
    g_autoptr(GBytes) bytes = !is_whole  ? NULL
                              : is_short ? g_bytes_new(rest, received - sizeof size)
                                         : read_body(all[count - 1], size);
    message->fd_count = bytes ? count - !is_short : 0;
    bytes = bytes ? bytes : g_bytes_new(NULL, 0);
    message->body = variant_from_bytes(G_VARIANT_TYPE_VARDICT, bytes);
    memcpy(message->fds, all, message->fd_count * sizeof(int));
    fd_clear_all(all + message->fd_count, count - message->fd_count);
    return true;
}

static int open_socket(int (*how)(const char *, int), const char *id, const char *name,
                       GError **error) {
    g_autofree char *path = runtime_path(id, name);
    int fd = how(path, SOCK_SEQPACKET | SOCK_NONBLOCK);
    if (fd < 0)
        error_set_errno(error, "cannot open %s", path);
    return fd;
}

int channel_listen(const char *id, GError **error) {
    return open_socket(unix_listen, id, KEEPER_SOCKET, error);
}

int channel_connect(const char *id, const char *name, GError **error) {
    return open_socket(unix_connect, id, name, error);
}
