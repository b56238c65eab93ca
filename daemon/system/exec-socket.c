/* Any user can connect. Only a call that would pass the bus without polkit and without waiting is
 * served, and it has the same checks. One turn of the loop deals with one connection or one call,
 * and each user has few connections, so a flood here takes turns with all else. */
#include "daemon/system/exec-socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/address.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/channel.h"
#include "common/wire/exec-socket.h"
#include "daemon/engine/api/commands-bus.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/quota.h"

enum { DEPTH_MAX = 16 };
/* A client that finds no room goes to the bus, so these can be small. */
enum { BACKLOG = 16, CONNECTIONS_MAX = 256 };
/* A flood then takes a small part of the daemon's time, and so does a lack of descriptors. */
enum { BURST = 32, BURST_USEC = 10000 };
static Quota connections = {.limit = 16};

typedef struct {
    int fd;
    uid_t caller;
    sd_event_source *source;
    Message message;
} Connection;

static void hang_up(Connection *connection) {
    quota_give_back(&connections, connection->caller);
    source_clear(&connection->source);
    message_clear(&connection->message);
    fd_clear(&connection->fd);
    g_free(connection);
}

static bool say(const Connection *connection, char word) {
    return send(connection->fd, &word, 1, MSG_NOSIGNAL) == 1;
}

static void on_passed_on(void *connection, const GError *error) {
    if (error)
        say(connection, EXEC_DECLINED);
    hang_up(connection);
}

/* What takes the call has only met values that the bus can carry. */
static bool suits_bus(GVariant *value, int depth_left) {
    char kind = *g_variant_get_type_string(value);
    if (kind == 'm' || kind == 'h' || depth_left == 0)
        return false;
    if (g_variant_is_container(value) && !g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING))
        FOR_EACH_CHILD (child, value)
            if (!suits_bus(child, depth_left - 1))
                return false;
    return kind != 's' || text_is_valid(g_variant_get_string(value, NULL));
}

static Workspace *find_ready(uid_t caller, const char *name) {
    Workspace *workspace = manager_resolve(caller, name, NULL);
    bool is_ready = workspace && workspace->record->owner == caller &&
                    workspace_is_running(workspace) && workspace->operations.length == 0;
    return is_ready ? workspace : NULL;
}

static int on_call(sd_event_source *source, int fd, uint32_t events, void *data) {
    Connection *connection = data;
    Message *message = &connection->message;
    source_clear(&connection->source);
    bool is_sound = channel_receive_up_to(fd, EXEC_CALL_BYTES_MAX, message) &&
                    g_variant_is_normal_form(message->body) &&
                    suits_bus(message->body, DEPTH_MAX) && message_is(message, EXEC_CALL);
    g_auto(ExecCall) call = exec_call_read(is_sound ? message->body : NULL);
    Workspace *workspace =
        call.command && call.options ? find_ready(connection->caller, call.name) : NULL;
    if (!workspace || !say(connection, EXEC_TAKEN)) {
        hang_up(connection);
        return 0;
    }
    manager.caller = connection->caller;
    command_exec(workspace,
                 (ExecArguments){call.command, call.options, message->fds, message->fd_count},
                 on_passed_on, connection);
    return 0;
}

/* A user may have thousands of other uids, with a quota for each. */
static bool has_workspace(uid_t uid) {
    return manager_find(uid, NULL) != NULL;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *data) {
    auto_fd fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer = {0};
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        connections.total >= CONNECTIONS_MAX || !has_workspace(peer.uid) ||
        !quota_take(&connections, peer.uid))
        return 0;
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){g_steal_fd(&fd), peer.uid};
    /* Its call has often come already. */
    if (poll(&(struct pollfd){connection->fd, POLLIN, 0}, 1, 0) > 0)
        return on_call(NULL, connection->fd, EPOLLIN, connection);
    if (sd_event_add_io(manager.loop, &connection->source, connection->fd, EPOLLIN, on_call,
                        connection) < 0)
        hang_up(connection);
    return 0;
}

bool exec_socket_listen(GError **error) {
    unlink(EXEC_SOCKET);
    int listener = unix_listen(EXEC_SOCKET, SOCK_SEQPACKET | SOCK_NONBLOCK);
    if (listener < 0 || listen(listener, BACKLOG) < 0 || chmod(EXEC_SOCKET, 0666) < 0)
        return fail_errno(error, "cannot listen on " EXEC_SOCKET ", so commands start more slowly");
    static sd_event_source *source;
    int result = sd_event_add_io(manager.loop, &source, listener, EPOLLIN, on_connection, NULL);
    return succeeded(result < 0 ? result : sd_event_source_set_ratelimit(source, BURST_USEC, BURST),
                     "watch " EXEC_SOCKET, error);
}
