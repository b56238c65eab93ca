/* The keeper's side of the service: it lets each launcher in, and remembers how the runs went.
 * systemd restarts the service, but before version 254 it cannot back off, so the pause is set
 * here. */
#include <signal.h>

#include "common/base/error.h"
#include "common/base/variant.h"
#include "common/plan/service-rules.h"
#include "daemon/keeper/keeper.h"

static void admit(Keeper *keeper, Peer *launcher) {
    Service *service = &keeper->service;
    scanner_settle(keeper, SCAN_STARTS | SCAN_IS_BUSY);
    singles_refresh(keeper);
    service->launcher = launcher;
    GVariantBuilder reply = DICT_BUILDER;
    dict_add(&reply, "pause", "t", service_pause_usec(service->quick_exits));
    peer_send(launcher, "sandbox", &reply, keeper->sandbox, SANDBOX_FD_COUNT);
}

static void record_start(Keeper *keeper) {
    Service *service = &keeper->service;
    service->state = "running";
    service->runs++;
    service->started_at = g_get_monotonic_time();
    event_log(EVENT_SERVICE_STARTED, keeper_subject(keeper), NULL, "the service started");
    peers_publish(keeper);
}

static void record_exit(Keeper *keeper, int exit_code, bool asked_to_stop) {
    Service *service = &keeper->service;
    service->launcher = NULL;
    service->quick_exits =
        asked_to_stop ? 0 : service_count_quick_exits(service->quick_exits, service->started_at);
    service->exit_code = exit_code;
    service->state =
        asked_to_stop ? "stopped" : service_state_after(keeper->plan->restart, exit_code);
    g_autofree char *field = g_strdup_printf("CORDON_EXIT_CODE=%d", exit_code);
    event_log(EVENT_SERVICE_EXITED, keeper_subject(keeper), field,
              "the service ended with exit code %d (%s)", exit_code, service->state);
    peers_publish(keeper);
}

void service_on_message(Keeper *keeper, Peer *peer, const Message *message) {
    if (message_is(message, "join"))
        admit(keeper, peer);
    else if (peer == keeper->service.launcher && message_is(message, "started"))
        record_start(keeper);
    else if (peer == keeper->service.launcher && message_is(message, "exited"))
        record_exit(keeper, (int)dict_number(message->body, "exit-code"),
                    dict_bool(message->body, "asked-to-stop"));
}

void service_on_disconnect(Keeper *keeper, Peer *peer) {
    if (peer != keeper->service.launcher)
        return;
    keeper->service.launcher = NULL;
    if (g_str_equal(keeper->service.state, "running")) {
        record_exit(keeper, EXIT_SIGNAL_BASE + SIGKILL, false);
        return;
    }
    /* Stopped during its pause, so the next start is a deliberate one. */
    service_mark_stopped(keeper);
    peers_publish(keeper);
}

void service_mark_stopped(Keeper *keeper) {
    keeper->service.quick_exits = 0;
    keeper->service.state = "stopped";
}
