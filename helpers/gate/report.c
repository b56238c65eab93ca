/* A destination is logged the first time that it gets a verdict, and then at most every few
 * seconds. Every refusal is passed on too, within a rate, for the commands that are running. */
#include "helpers/gate/report.h"

#include "common/base/timer.h"
#include "common/wire/channel.h"
#include "common/wire/gate-messages.h"
#include "helpers/gate/gate.h"

enum { DESTINATIONS_MAX = 4096, REPEAT_SECONDS = 10, BURST = 200, PER_SECOND = 20 };

typedef struct {
    GHashTable *logged_at;
    gint64 paid_until;
} History;

static bool take_token(History *history, gint64 now) {
    const gint64 price = G_USEC_PER_SEC / PER_SECOND;
    if (history->paid_until - now > BURST * price)
        return false;
    history->paid_until = MAX(history->paid_until, now) + price;
    return true;
}

void report(const char *host, unsigned port, Verdict verdict) {
    /* Apart, so that a flood of refusals cannot hide what was allowed. */
    static History histories[2];
    History *history = &histories[verdict.allowed];
    if (!history->logged_at)
        history->logged_at = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *key = g_strdup_printf("%s %u %s %s", host, port, verdict.why, verdict.rule);
    gint64 now = g_get_monotonic_time();
    const gint64 *last = g_hash_table_lookup(history->logged_at, key);
    bool has_room = last || g_hash_table_size(history->logged_at) < DESTINATIONS_MAX;
    bool log = !last || now - *last >= REPEAT_SECONDS * G_TIME_SPAN_SECOND;
    if ((!log && verdict.allowed) || ((last || !has_room) && !take_token(history, now)))
        return;

    GVariant *body = gate_verdict_pack(&(GateVerdict){.host = host,
                                                      .port = port,
                                                      .allowed = verdict.allowed,
                                                      .why = verdict.why,
                                                      .rule = verdict.rule,
                                                      .log = log});
    if (channel_send_dict(gate.keeper, GATE_VERDICT, body, NULL, 0, NULL) && log && has_room)
        g_hash_table_insert(history->logged_at, g_steal_pointer(&key), g_memdup2(&now, sizeof now));
}

bool is_denied_by_rule(Destination destination) {
    Verdict verdict = net_policy_check(gate.policy, destination);
    bool denied = !verdict.allowed && *verdict.rule;
    if (denied)
        report(destination.name, destination.port, verdict);
    return denied;
}

static guint64 unreported[2];
static sd_event_source *traffic_timer;

static int send_traffic(sd_event_source *source, uint64_t now, void *data) {
    GateTraffic traffic = {.bytes = g_variant_new("(tt)", unreported[0], unreported[1])};
    if (channel_send_dict(gate.keeper, GATE_TRAFFIC, gate_traffic_pack(&traffic), NULL, 0, NULL))
        unreported[0] = unreported[1] = 0;
    source_clear(&traffic_timer);
    return 0;
}

void report_traffic(size_t sent, size_t received) {
    unreported[0] += sent;
    unreported[1] += received;
    if (!traffic_timer)
        timer_set(&traffic_timer, G_USEC_PER_SEC / 2, send_traffic, NULL);
}
