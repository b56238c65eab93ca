/* The keeper's side of the gate. Connecting to the gate's socket unit starts it, so it costs
 * nothing until the first packet, and comes back by itself, with or without the daemon. */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/variant.h"
#include "common/plan/net-policy.h"
#include "daemon/keeper/keeper.h"

static void watch_listeners(const GateLink *gate, bool on) {
    for (size_t i = 0; i < gate->listener_count; i++)
        sd_event_source_set_enabled(gate->listener_sources[i], on ? SD_EVENT_ON : SD_EVENT_OFF);
}

static void disconnect(GateLink *gate) {
    source_clear(&gate->source);
    fd_clear(&gate->channel);
    watch_listeners(gate, true);
}

/* The gate handles a workspace's bytes, so its words are checked like the workspace's own. */
static void on_verdict(Keeper *keeper, GVariant *body) {
    enum { WHY_MAX = 32 };
    Rule host;
    Rule rule = {0};
    const char *why = dict_string(body, "why");
    guint32 port = 0;
    if (!g_variant_lookup(body, "port", "u", &port) || port > PORT_MAX ||
        !rule_parse(dict_string(body, "host"), &host, NULL) ||
        (*dict_string(body, "rule") && !rule_parse(dict_string(body, "rule"), &rule, NULL)) ||
        why[MIN(strspn(why, G_CSET_a_2_z "-"), WHY_MAX)])
        return;
    bool allowed = dict_bool(body, "allowed");
    g_autofree char *endpoint = endpoint_format(host.text, port);
    g_autofree char *reason = verdict_explain(why, rule.text);
    g_autofree char *text =
        g_strdup_printf("the network %s %s: %s", allowed ? "allowed" : "refused", endpoint, reason);
    if (dict_bool(body, "log")) {
        g_autofree char *port_text = g_strdup_printf("%u", port);
        const char *fields[] = {"CORDON_HOST",
                                host.text,
                                "CORDON_PORT",
                                port_text,
                                "CORDON_VERDICT",
                                allowed ? "allowed" : "refused",
                                "CORDON_WHY",
                                why,
                                "CORDON_RULE",
                                rule.text,
                                NULL};
        event_log_fields(allowed ? EVENT_NETWORK_ALLOWED : EVENT_NETWORK_REFUSED,
                         keeper_subject(keeper), fields, text);
    }
    if (allowed)
        return;
    g_autofree char *remedy = verdict_remedy(why, keeper->plan->name, endpoint, rule.text);
    g_autofree char *note = g_strconcat(text, remedy ? "; to allow it: " : NULL, remedy, NULL);
    commands_add_refusal(keeper, note);
}

/* In a file, which the daemon reads only when it is asked. */
static void on_traffic(Keeper *keeper, GVariant *body) {
    guint64 sent = 0;
    guint64 received = 0;
    g_variant_lookup(body, "bytes", "(tt)", &sent, &received);
    g_autofree char *path = runtime_path(keeper->id, TRAFFIC_FILE);
    variant_save(
        path, g_variant_new("(tt)", keeper->gate.sent += sent, keeper->gate.received += received),
        false, NULL);
}

static void receive(Keeper *keeper) {
    g_auto(Message) message = {0};
    if (!channel_receive(keeper->gate.channel, &message))
        disconnect(&keeper->gate);
    else if (message_is(&message, "verdict"))
        on_verdict(keeper, message.body);
    else if (message_is(&message, "traffic"))
        on_traffic(keeper, message.body);
}

void gate_drain(Keeper *keeper) {
    enum { MESSAGES_MAX = 512 };
    const GateLink *gate = &keeper->gate;
    for (int count = 0; count < MESSAGES_MAX && gate->channel >= 0 &&
                        poll(&(struct pollfd){gate->channel, POLLIN, 0}, 1, 0) > 0;
         count++)
        receive(keeper);
}

/* A command's start or end may have taken the message since the loop saw it. */
static int on_message(sd_event_source *source, int fd, uint32_t events, void *keeper) {
    gate_drain(keeper);
    return 0;
}

void gate_send_settings(Keeper *keeper, GVariant *network) {
    gate_drain(keeper);
    if (keeper->gate.channel < 0)
        return;
    GVariantBuilder settings = DICT_BUILDER;
    dict_put(&settings, "network", network);
    dict_add(&settings, "owner", "u", keeper->plan->owner->uid);
    /* A gate that cannot be told ends when it is cut off, and the next gets the new settings. */
    if (!channel_send(keeper->gate.channel, "settings", &settings, NULL, 0, NULL))
        disconnect(&keeper->gate);
}

static bool connect_gate(Keeper *keeper) {
    GateLink *gate = &keeper->gate;
    gate_drain(keeper);
    if (gate->channel >= 0)
        return true;
    if ((gate->channel = channel_connect(keeper->plan->id, GATE_SOCKET, NULL)) >= 0)
        gate_send_settings(keeper, keeper->plan->network);
    if (gate->channel < 0 ||
        sd_event_add_io(keeper->loop, &gate->source, gate->channel, EPOLLIN, on_message, keeper) <
            0 ||
        !channel_send(gate->channel, "listeners", NULL, gate->listeners, gate->listener_count,
                      NULL)) {
        disconnect(gate);
        return false;
    }
    watch_listeners(gate, false);
    return true;
}

bool gate_hand_over(Keeper *keeper, const char *type, GVariantBuilder *body, const int *fds,
                    size_t count) {
    return connect_gate(keeper) && channel_send(keeper->gate.channel, type, body, fds, count, NULL);
}

/* With no gate to be had, each attempt is turned away, not left waiting. */
static int on_first_packet(sd_event_source *source, int listener, uint32_t events, void *keeper) {
    if (connect_gate(keeper))
        return 0;
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection >= 0)
        socket_reset(&connection);
    else
        recv(listener, NULL, 0, 0);
    return 0;
}

bool gate_watch(Keeper *keeper, GError **error) {
    GateLink *gate = &keeper->gate;
    for (size_t i = 0; i < gate->listener_count; i++)
        if (!succeeded(sd_event_add_io(keeper->loop, &gate->listener_sources[i], gate->listeners[i],
                                       EPOLLIN, on_first_packet, keeper),
                       "watch the network", error))
            return false;
    return true;
}
