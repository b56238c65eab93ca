#include "daemon/keeper/service.h"

#include <signal.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/plan/service-rules.h"

struct Service {
    const Keeper *keeper;
    Overlays *overlays;
    Scanner *scanner;
    Sources *sources;
    const char *state; /* "", running, restarting, exited, failed or stopped */
    int launcher;      /* its channel, or -1 */
    unsigned joins;    /* that wait for the scanner */
    guint32 runs;
    gint32 exit_code; /* of the last run, or -1 */
    unsigned quick_exits;
    gint64 started_at;
};

Service *service_new(const Keeper *keeper, Overlays *overlays, Scanner *scanner, Sources *sources) {
    Service *service = g_new(Service, 1);
    *service =
        (Service){keeper, overlays, scanner, sources, .state = "", .launcher = -1, .exit_code = -1};
    return service;
}

static void set_launcher(Service *service, int channel) {
    service->launcher = channel;
    scanner_set_service_running(service->scanner, channel >= 0);
}

/* Only the last to join can still be there. */
static void admit(void *data, const GError *too_slow) {
    Service *service = data;
    if (--service->joins > 0 || service->launcher < 0)
        return;
    sources_refresh_files(service->sources);
    /* It never leaves, since only systemd knows when its processes have ended. */
    overlays_enter(service->overlays);
    KeeperSandbox reply = {.pause = service_pause_usec(service->quick_exits),
                           .first_cpu = service->keeper->first_cpu};
    g_autoptr(GError) error = NULL;
    if (too_slow || !sources_check_folders(service->sources, &error)) {
        reply.refusal = (too_slow ? too_slow : error)->message;
        /* It counts as a quick exit, so that the next tries are spaced out. */
        service->started_at = g_get_monotonic_time() + (gint64)reply.pause;
    }
    /* A user's launcher starts the service as a command. One that cannot be told is cut off, or it
     * would wait for good. */
    if (!channel_send_dict(service->launcher, KEEPER_SANDBOX, keeper_sandbox_pack(&reply),
                           service->keeper->sandbox, engine_is_users() ? 0 : SANDBOX_FD_COUNT,
                           NULL))
        shutdown(service->launcher, SHUT_RDWR);
}

static void record_start(Service *service) {
    service->state = "running";
    service->runs++;
    service->started_at = g_get_monotonic_time();
    event_log(EVENT_SERVICE_STARTED, keeper_subject(service->keeper), NULL, "the service started");
    keeper_publish_soon(service->keeper);
}

static void record_exit(Service *service, int exit_code, bool asked_to_stop, const char *restart) {
    set_launcher(service, -1);
    service->quick_exits =
        asked_to_stop ? 0 : service_count_quick_exits(service->quick_exits, service->started_at);
    service->exit_code = exit_code;
    service->state = asked_to_stop ? "stopped" : service_state_after(restart, exit_code);
    g_autofree char *field = g_strdup_printf("CORDON_EXIT_CODE=%d", exit_code);
    event_log(EVENT_SERVICE_EXITED, keeper_subject(service->keeper), field,
              "the service ended with exit code %d (%s)", exit_code, service->state);
    keeper_publish_soon(service->keeper);
}

void service_on_message(Service *service, int channel, const Message *message) {
    if (message_is(message, KEEPER_JOIN)) {
        set_launcher(service, channel);
        service->joins++;
        scanner_settle(service->scanner, SCAN_STARTS | SCAN_IS_BUSY, admit, service);
    } else if (channel == service->launcher && message_is(message, KEEPER_STARTED)) {
        record_start(service);
    } else if (channel == service->launcher && message_is(message, KEEPER_EXITED)) {
        g_auto(KeeperExit) end = keeper_exit_read(message->body);
        record_exit(service, end.exit_code, end.asked_to_stop, service->keeper->plan->restart);
    }
}

void service_on_disconnect(Service *service, int channel) {
    if (channel != service->launcher)
        return;
    set_launcher(service, -1);
    if (g_str_equal(service->state, "running")) {
        /* systemd starts root's launcher again. A user's is itself what restarts the service. */
        record_exit(service, EXIT_SIGNAL_BASE + SIGKILL, false,
                    engine_is_users() ? "never" : service->keeper->plan->restart);
        return;
    }
    /* Stopped during its pause, so the next start is a deliberate one. */
    service_mark_stopped(service);
    keeper_publish_soon(service->keeper);
}

void service_mark_stopped(Service *service) {
    service->quick_exits = 0;
    service->state = "stopped";
}

bool service_is_active(const Service *service) {
    return service->launcher >= 0 || g_str_equal(service->state, "restarting");
}

void service_describe(const Service *service, KeeperStatus *status) {
    status->service_state = service->state;
    status->service_runs = service->runs;
    status->service_exit_code = service->exit_code;
}
