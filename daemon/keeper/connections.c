#include "daemon/keeper/connections.h"

#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/timer.h"
#include "daemon/keeper/native/namespaces.h"

enum { FREEZE_SECONDS = 20, FREEZE_POLL_USEC = 2000, RESEND_USEC = 50000 };

typedef struct {
    GError *error;
    bool with_network;
    gint64 frozen_by; /* the deadline of the freeze that it waits for, or 0 */
} Answer;

typedef struct {
    Connections *all;
    int fd;
    sd_event_source *source;
    GQueue answers; /* that are still to be sent */
    sd_event_source *timer;
} Connection;

struct Connections {
    const Keeper *keeper;
    ConnectionParts parts;
    const Connection *freezer; /* the daemon, while it has the workspace frozen */
};

Connections *connections_new(const Keeper *keeper, ConnectionParts parts) {
    Connections *connections = g_new(Connections, 1);
    *connections = (Connections){keeper, parts};
    return connections;
}

static bool change_network(Connection *from, const Message *message, GError **error) {
    g_auto(KeeperNetwork) request = keeper_network_read(message->body);
    Site *site = from->all->parts.site;
    Plan *plan = from->all->keeper->plan;
    bool (*change_elsewhere)(Site *, GVariant *, GError **) = site->driver->change_network;
    if (change_elsewhere && !change_elsewhere(site, request.network, error))
        return false;
    if (!ports_apply(from->all->parts.ports, request.network, error)) {
        if (change_elsewhere)
            change_elsewhere(site, plan->network, NULL);
        return false;
    }
    g_variant_unref(plan->network);
    plan->network = g_steal_pointer(&request.network);
    return true;
}

static bool check_views(const Connection *from, GError **error) {
    return from->all->keeper->has_views ||
           fail(error, ERROR_NOT_SUPPORTED, "the back end %s has no namespaces of its own here",
                from->all->parts.site->driver->name);
}

static bool try_id_map(Connection *from, const Message *message, GError **error) {
    g_auto(KeeperFolder) request = keeper_folder_read(message->body);
    return check_views(from, error) &&
           namespaces_try_id_map(from->all->keeper, request.folder, error);
}

static bool hold_key(Connection *from, const Message *message, GError **error) {
    g_auto(KeeperKey) request = keeper_key_read(message->body);
    return ports_hold_key(from->all->parts.ports, request.variable, message->fds[0], error);
}

static bool fit_scratch(Connection *from, const Message *message, GError **error) {
    g_auto(KeeperLimits) request = keeper_limits_read(message->body);
    return !from->all->keeper->has_views ||
           view_resize_scratch(from->all->keeper->scratch, request.memory, error);
}

static bool change_limits(Connection *from, const Message *message, GError **error) {
    const ConnectionParts *parts = &from->all->parts;
    g_auto(KeeperLimits) request = keeper_limits_read(message->body);
    Limits limits = {.cpus = request.cpus,
                     .memory = request.memory,
                     .tasks = request.tasks,
                     .disk = request.disk};
    const Driver *driver = parts->site->driver;
    const Limits *old = &from->all->keeper->plan->limits;
    if (!driver->change_limits)
        request.needs_restart |=
            limits.cpus != old->cpus || limits.memory != old->memory || limits.tasks != old->tasks;
    else if (!driver->change_limits(parts->site, limits, error))
        return false;
    from->all->keeper->plan->idle_timeout = request.idle_timeout;
    if (request.needs_restart)
        status_warn_of_restart(parts->status);
    idle_reset(parts->idle);
    return true;
}

/* A command may have been on its way while the status said "idle". The daemon sends commands and
 * this question on one channel, so by now that command has been seen. */
static bool confirm_idle(Connection *from, const Message *message, GError **error) {
    return idle_has_timed_out(from->all->parts.idle) ||
           fail(error, ERROR_CANCELLED, "it is in use again");
}

static bool confirm_current(Connection *from, const Message *message, GError **error) {
    Site *site = from->all->parts.site;
    return !site->driver->check_masks || site->driver->check_masks(site, error);
}

static bool stop_service(Connection *from, const Message *message, GError **error) {
    Site *site = from->all->parts.site;
    if (site->driver->stop_service && !site->driver->stop_service(site, error))
        return false;
    service_mark_stopped(from->all->parts.service);
    return true;
}

static bool exchange_files(Connection *from, const Message *message, GError **error) {
    Site *site = from->all->parts.site;
    return !site->driver->exchange ||
           site->driver->exchange(site, message_is(message, KEEPER_SEND), error);
}

/* Nothing would try again, and every command would hang. */
static void thaw(Connections *all) {
    Spawner *spawner = all->parts.site->spawner;
    g_autoptr(GError) error = NULL;
    all->freezer = NULL;
    if (!spawner->freeze(spawner, false, &error))
        keeper_fail(all->keeper, error);
}

static bool set_frozen(Connection *from, const Message *message, GError **error) {
    g_auto(KeeperFreeze) request = keeper_freeze_read(message->body);
    Spawner *spawner = from->all->parts.site->spawner;
    if (!request.frozen) {
        thaw(from->all);
        return true;
    }
    from->all->freezer = from;
    return spawner->freeze(spawner, true, error);
}

static bool link_peers(Connection *from, const Message *message, GError **error) {
    g_auto(KeeperLink) request = keeper_link_read(message->body);
    Site *site = from->all->parts.site;
    for (size_t i = 0; request.peers[i] && i < message->fd_count; i++)
        if (!check_views(from, error) ||
            !site->driver->link(site, request.peers[i], message->fds[i], error))
            return context(error, "cannot reach %s", request.peers[i]);
    return true;
}

static void answer_free(void *data) {
    g_autofree Answer *answer = data;
    g_clear_error(&answer->error);
}

static bool is_ready(Answer *answer, Spawner *spawner) {
    if (answer->frozen_by && !spawner->is_frozen(spawner)) {
        if (g_get_monotonic_time() < answer->frozen_by)
            return false;
        error_set(&answer->error, ERROR_FAILED, "the workspace did not freeze within %d s",
                  FREEZE_SECONDS);
    }
    answer->frozen_by = 0;
    return true;
}

/* It does not overtake a status that still waits for room. */
static bool send_answer(const Connection *to, const Answer *answer) {
    uint32_t events = 0;
    sd_event_source_get_io_events(to->source, &events);
    if (events & EPOLLOUT)
        return false;
    KeeperAnswer reply = {.error = answer->error ? error_to_variant(answer->error) : NULL};
    return channel_send_dict(to->fd, KEEPER_ANSWER, keeper_answer_pack(&reply),
                             &to->all->keeper->sandbox[SANDBOX_NET], answer->with_network, NULL);
}

/* The daemon matches answers to questions by their order, so none may be lost or passed. */
static int send_answers(sd_event_source *source, uint64_t now, void *data) {
    Connection *to = data;
    for (Answer *first = NULL; (first = g_queue_peek_head(&to->answers));) {
        if (!is_ready(first, to->all->parts.site->spawner) || !send_answer(to, first)) {
            timer_set(&to->timer, first->frozen_by ? FREEZE_POLL_USEC : RESEND_USEC, send_answers,
                      to);
            break;
        }
        answer_free(g_queue_pop_head(&to->answers));
    }
    return 0;
}

static void add_answer(Connection *to, Answer answer) {
    g_queue_push_tail(&to->answers, g_memdup2(&answer, sizeof answer));
    send_answers(NULL, 0, to);
}

/* False if the message is no question of the daemon's. */
static bool answer(Connection *from, const Message *message) {
    static const struct {
        const char *type;
        bool (*handle)(Connection *, const Message *, GError **);
    } questions[] = {
        {KEEPER_NETWORK, change_network}, {KEEPER_SCRATCH, fit_scratch},
        {KEEPER_LIMITS, change_limits},   {KEEPER_TRY_ID_MAP, try_id_map},
        {KEEPER_KEY, hold_key},           {KEEPER_IDLE, confirm_idle},
        {KEEPER_FREEZE, set_frozen},      {KEEPER_SERVICE_STOPPED, stop_service},
        {KEEPER_LINK, link_peers},        {KEEPER_FETCH, exchange_files},
        {KEEPER_SEND, exchange_files},    {KEEPER_CURRENT, confirm_current},
    };
    size_t index = 0;
    while (index < G_N_ELEMENTS(questions) && !message_is(message, questions[index].type))
        index++;
    if (index == G_N_ELEMENTS(questions))
        return false;
    Answer reply = {0};
    commands_outdate(from->all->parts.commands);
    if (questions[index].handle(from, message, &reply.error) &&
        message_is(message, KEEPER_FREEZE) && from->all->freezer)
        reply.frozen_by = g_get_monotonic_time() + FREEZE_SECONDS * G_TIME_SPAN_SECOND;
    keeper_publish_soon(from->all->keeper);
    status_flush(from->all->parts.status);
    add_answer(from, reply);
    return true;
}

static void begin_watching(Connection *from) {
    const Keeper *keeper = from->all->keeper;
    status_add_watcher(from->all->parts.status, from->source);
    /* The daemon hands its network to members of its stack that start later. A user's engine also
     * runs git steps there. */
    bool is_wanted =
        keeper->plan->peers[0] || (engine_is_users() && network_is_private(keeper->plan->network));
    add_answer(from, (Answer){.with_network = keeper->has_views && is_wanted});
}

static void connection_free(Connection *connection) {
    Connections *all = connection->all;
    status_remove_watcher(all->parts.status, connection->source);
    if (all->freezer == connection)
        thaw(all);
    service_on_disconnect(all->parts.service, connection->fd);
    g_queue_clear_full(&connection->answers, answer_free);
    source_clear(&connection->timer);
    source_clear(&connection->source);
    fd_clear(&connection->fd);
    g_free(connection);
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *data) {
    Connection *connection = data;
    const ConnectionParts *parts = &connection->all->parts;
    g_auto(Message) message = {0};
    if (events == EPOLLOUT)
        status_send(parts->status, source);
    else if (!channel_receive(fd, &message))
        connection_free(connection);
    else if (message_is(&message, KEEPER_WATCH))
        begin_watching(connection);
    else if (message_is(&message, KEEPER_EXEC))
        commands_start(parts->commands, &message);
    else if (!answer(connection, &message))
        service_on_message(parts->service, fd, &message);
    return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *data) {
    Connections *all = data;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return 0;
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){all, fd};
    if (sd_event_add_io(all->keeper->loop, &connection->source, fd, EPOLLIN, on_ready, connection) <
        0)
        connection_free(connection);
    return 0;
}

bool connections_serve(Connections *connections, int listener, GError **error) {
    return succeeded(sd_event_add_io(connections->keeper->loop, NULL, listener, EPOLLIN,
                                     on_connection, connections),
                     "watch the keeper's socket", error);
}
