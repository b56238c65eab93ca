/* Connections to the keeper's socket: the daemon's, and the launcher's. */
#include <sys/socket.h>

#include "common/error.h"
#include "common/variant.h"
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

/* Each status is complete, so one that cannot be sent now is replaced by the next. */
static void send_status(Peer *peer) {
    const Keeper *keeper = peer->keeper;
    GVariantBuilder status = DICT_BUILDER;
    dict_add(&status, "cgroup", "s", keeper->cgroups.slice_path);
    dict_add(&status, "unenforced", "s", keeper->unenforced);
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
    FOR_EACH (Peer, peer, keeper->peers)
        if (peer->watching)
            send_status(peer);
}

static void change_network(Peer *peer, const Message *request) {
    Keeper *keeper = peer->keeper;
    g_autoptr(GVariant) network =
        g_variant_lookup_value(request->body, "network", G_VARIANT_TYPE_VARDICT);
    g_autoptr(GError) error = NULL;
    GVariantBuilder answer = DICT_BUILDER;
    if (ports_apply(keeper, network, &error)) {
        g_variant_unref(keeper->plan->network);
        keeper->plan->network = g_steal_pointer(&network);
    } else {
        dict_put(&answer, "error", error_to_variant(error));
    }
    peers_publish(keeper);
    peer_send(peer, "answer", &answer, NULL, 0);
}

static void peer_free(Peer *peer) {
    g_ptr_array_remove(peer->keeper->peers, peer);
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
        peer_send(peer, "answer", NULL, NULL, 0);
    } else if (message_is(&message, "network")) {
        change_network(peer, &message);
    } else if (message_is(&message, "exec")) {
        command_start(peer->keeper, &message);
    } else {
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
