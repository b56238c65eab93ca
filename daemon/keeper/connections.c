/* Connections to the keeper's socket: the daemon's, and the launcher's. */
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/variant.h"
#include "daemon/keeper/keeper.h"

struct Peer {
    Keeper *keeper;
    int fd;
    sd_event_source *source;
    bool watching;
};

bool peer_send(Peer *peer, const char *type, GVariantBuilder *body, const int *fds, size_t count) {
    return channel_send(peer->fd, type, body, fds, count, NULL);
}

static GVariant *describe_warnings(const Keeper *keeper) {
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    for (char **warning = keeper->plan->warnings; *warning; warning++)
        g_variant_builder_add(&list, "s", *warning);
    FOR_EACH (char, warning, keeper->warnings)
        g_variant_builder_add(&list, "s", warning);
    FOR_EACH (Notice, notice, keeper->scanner.notices)
        g_variant_builder_add(&list, "s", notice->text);
    if (keeper->scanner.warning && *keeper->scanner.warning)
        g_variant_builder_add(&list, "s", keeper->scanner.warning);
    if (keeper->needs_restart)
        g_variant_builder_add(&list, "s",
                              "some of its settings take effect only after cordon restart");
    return g_variant_builder_end(&list);
}

static GVariant *describe_reminders(const Keeper *keeper) {
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    FOR_EACH (Notice, notice, keeper->scanner.notices)
        if (notice->is_reminder)
            g_variant_builder_add(&list, "s", notice->text);
    return g_variant_builder_end(&list);
}

/* Each status is complete, so one that cannot be sent now is replaced by the next. */
static void send_status(Peer *peer) {
    const Keeper *keeper = peer->keeper;
    GVariantBuilder status = DICT_BUILDER;
    dict_add(&status, "cgroup", "s", keeper->cgroups.slice_path);
    dict_put(&status, "network-namespace",
             g_variant_new_take_string(
                 g_strdup_printf("/proc/%d/fd/%d", getpid(), keeper->sandbox[SANDBOX_NET])));
    dict_put(&status, "warnings", describe_warnings(keeper));
    dict_put(&status, "reminders", describe_reminders(keeper));
    dict_add(&status, "idle", "b", keeper->is_idle);
    dict_add(&status, "can-freeze", "b", true);
    if (keeper->scanner.covers)
        dict_put(&status, "covers", keeper->scanner.covers);
    dict_add(&status, "service-state", "s", keeper->service.state);
    dict_add(&status, "service-runs", "u", keeper->service.runs);
    dict_add(&status, "service-exit-code", "i", keeper->service.exit_code);
    dict_add(&status, "memory-kills", "t", keeper->memory.kills);
    dict_add(&status, "last-memory-kill", "s",
             keeper->memory.last_kill ? keeper->memory.last_kill : "");
    dict_put(&status, "published", ports_describe(keeper));
    bool sent = peer_send(peer, "status", &status, NULL, 0);
    sd_event_source_set_io_events(peer->source, sent ? EPOLLIN : EPOLLIN | EPOLLOUT);
}

void peers_publish(Keeper *keeper) {
    /* Every change to the service comes by here. */
    if (keeper->loop)
        idle_update(keeper);
    FOR_EACH (Peer, peer, keeper->peers)
        if (peer->watching)
            send_status(peer);
}

static bool change_network(Keeper *keeper, const Message *request, GError **error) {
    g_autoptr(GVariant) network =
        g_variant_lookup_value(request->body, "network", G_VARIANT_TYPE_VARDICT);
    if (!ports_apply(keeper, network, error))
        return false;
    g_variant_unref(keeper->plan->network);
    keeper->plan->network = g_steal_pointer(&network);
    return true;
}

static bool try_id_map(Keeper *keeper, const Message *request, GError **error) {
    return id_map_try(keeper, dict_string(request->body, "folder"), error);
}

static bool fit_scratch(Keeper *keeper, const Message *request, GError **error) {
    return cgroups_fit_scratch(keeper, (guint64)dict_number(request->body, "memory"), error);
}

static bool change_limits(Keeper *keeper, const Message *request, GError **error) {
    Limits limits = {dict_number(request->body, "cpus"),
                     (guint64)dict_number(request->body, "memory"),
                     (guint64)dict_number(request->body, "tasks")};
    if (!cgroups_change_limits(keeper, limits, error))
        return false;
    keeper->plan->idle_timeout = dict_number(request->body, "idle-timeout");
    keeper->needs_restart |= dict_bool(request->body, "needs-restart");
    idle_reset(keeper);
    return true;
}

static bool confirm_idle(Keeper *keeper, const Message *request, GError **error) {
    return keeper->is_idle || fail(error, ERROR_CANCELLED, "it is in use again");
}

static bool stop_service(Keeper *keeper, const Message *request, GError **error) {
    service_mark_stopped(keeper);
    return true;
}

static bool set_frozen(Keeper *keeper, const Message *request, GError **error) {
    return cgroups_freeze(keeper, dict_bool(request->body, "frozen"), error);
}

/* False if the message is no question of the daemon's. */
static bool answer(Peer *peer, const Message *request) {
    static const struct {
        const char *type;
        bool (*handle)(Keeper *, const Message *, GError **);
    } questions[] = {
        {"network", change_network},       {"scratch", fit_scratch}, {"limits", change_limits},
        {"try-id-map", try_id_map},        {"idle", confirm_idle},   {"freeze", set_frozen},
        {"service-stopped", stop_service}, {"link", stack_link}};
    size_t index = 0;
    while (index < G_N_ELEMENTS(questions) && !message_is(request, questions[index].type))
        index++;
    if (index == G_N_ELEMENTS(questions))
        return false;
    g_autoptr(GError) error = NULL;
    GVariantBuilder body = DICT_BUILDER;
    if (message_is(request, "freeze"))
        peer->keeper->freezer = dict_bool(request->body, "frozen") ? peer : NULL;
    if (!questions[index].handle(peer->keeper, request, &error))
        dict_put(&body, "error", error_to_variant(error));
    peers_publish(peer->keeper);
    peer_send(peer, "answer", &body, NULL, 0);
    return true;
}

static void peer_free(Peer *peer) {
    g_ptr_array_remove(peer->keeper->peers, peer);
    if (peer->keeper->freezer == peer) {
        peer->keeper->freezer = NULL;
        cgroups_freeze(peer->keeper, false, NULL);
    }
    service_on_disconnect(peer->keeper, peer);
    source_clear(&peer->source);
    fd_clear(&peer->fd);
    g_free(peer);
}

static int on_peer(sd_event_source *source, int fd, uint32_t events, void *data) {
    Peer *peer = data;
    g_auto(Message) message = {0};
    if (events == EPOLLOUT) {
        send_status(peer);
    } else if (!channel_receive(fd, &message)) {
        peer_free(peer);
    } else if (message_is(&message, "watch")) {
        peer->watching = true;
        send_status(peer);
        /* The daemon hands its network to members of its stack that start later. */
        peer_send(peer, "answer", NULL, &peer->keeper->sandbox[SANDBOX_NET],
                  peer->keeper->plan->peers[0] != NULL);
    } else if (message_is(&message, "exec")) {
        command_start(peer->keeper, &message);
    } else if (!answer(peer, &message)) {
        service_on_message(peer->keeper, peer, &message);
    }
    return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *data) {
    Keeper *keeper = data;
    Peer *peer = g_new0(Peer, 1);
    peer->keeper = keeper;
    peer->fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    g_ptr_array_add(keeper->peers, peer);
    if (peer->fd < 0 ||
        sd_event_add_io(keeper->loop, &peer->source, peer->fd, EPOLLIN, on_peer, peer) < 0)
        peer_free(peer);
    return 0;
}

bool peers_serve(Keeper *keeper, int listener, GError **error) {
    return succeeded(sd_event_add_io(keeper->loop, NULL, listener, EPOLLIN, on_connection, keeper),
                     "watch the keeper's socket", error);
}
