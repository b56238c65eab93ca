#include "daemon/keeper/status.h"

#include "common/base/error.h"

struct Status {
    Keeper *keeper;
    StatusParts parts;
    GPtrArray *watchers; /* of sd_event_source */
    bool needs_restart;
};

Status *status_new(Keeper *keeper, StatusParts parts) {
    Status *status = g_new(Status, 1);
    *status = (Status){keeper, parts, g_ptr_array_new()};
    return status;
}

static GStrv list_warnings(const Status *status) {
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    g_strv_builder_addv(list, (const char **)status->keeper->plan->warnings);
    FOR_EACH (char, warning, status->keeper->warnings)
        g_strv_builder_add(list, warning);
    notices_list(status->parts.notices, false, list);
    const char *scanners = scanner_warning(status->parts.scanner);
    if (scanners && *scanners)
        g_strv_builder_add(list, scanners);
    if (status->needs_restart)
        g_strv_builder_add(list, "some of its settings take effect only after cordon restart");
    return g_strv_builder_end(list);
}

static GStrv list_reminders(const Status *status) {
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    notices_list(status->parts.notices, true, list);
    return g_strv_builder_end(list);
}

static GVariant *describe(const Status *status) {
    const StatusParts *parts = &status->parts;
    const Keeper *keeper = status->keeper;
    g_autofree char *network = keeper->has_views ? g_strdup_printf("/proc/%d/fd/%d", getpid(),
                                                                   keeper->sandbox[SANDBOX_NET])
                                                 : NULL;
    g_auto(GStrv) warnings = list_warnings(status);
    g_auto(GStrv) reminders = list_reminders(status);
    g_auto(GStrv) published = ports_list_published(parts->ports);
    KeeperStatus message = {
        .cgroup = keeper->cgroup ? keeper->cgroup : "",
        .network_namespace = network,
        .warnings = (const char *const *)warnings,
        .reminders = (const char *const *)reminders,
        .idle = idle_has_timed_out(parts->idle),
        .can_freeze = true,
        .takes_short = true,
        .covers = scanner_covers(parts->scanner),
        .memory_kills = memory_kills(parts->memory),
        .last_memory_kill = memory_last_kill(parts->memory),
        .published = (const char *const *)published,
    };
    service_describe(parts->service, &message);
    return keeper_status_pack(&message);
}

/* Each status is complete, so one that cannot be sent now is replaced by the next. */
void status_send(const Status *status, sd_event_source *connection) {
    bool sent = channel_send_dict(sd_event_source_get_io_fd(connection), KEEPER_STATUS,
                                  describe(status), NULL, 0, NULL);
    sd_event_source_set_io_events(connection, sent ? EPOLLIN : EPOLLIN | EPOLLOUT);
}

static int publish(sd_event_source *publisher, void *data) {
    const Status *status = data;
    sd_event_source_set_enabled(publisher, SD_EVENT_OFF);
    /* Every change to the service comes by here. */
    idle_update(status->parts.idle);
    FOR_EACH (sd_event_source, watcher, status->watchers)
        status_send(status, watcher);
    return 0;
}

void status_flush(Status *status) {
    if (sd_event_source_get_enabled(status->keeper->publisher, NULL) > 0)
        publish(status->keeper->publisher, status);
}

bool status_watch(Status *status, GError **error) {
    Keeper *keeper = status->keeper;
    if (!succeeded(sd_event_add_defer(keeper->loop, &keeper->publisher, publish, status),
                   "publish the status", error))
        return false;
    sd_event_source_set_enabled(keeper->publisher, SD_EVENT_OFF);
    sd_event_source_set_priority(keeper->publisher, SD_EVENT_PRIORITY_IMPORTANT);
    /* The first one starts the idle timer, once the workspace is built. */
    keeper_publish_soon(keeper);
    return true;
}

void status_add_watcher(Status *status, sd_event_source *connection) {
    if (!g_ptr_array_find(status->watchers, connection, NULL))
        g_ptr_array_add(status->watchers, connection);
    status_send(status, connection);
}

void status_remove_watcher(Status *status, sd_event_source *connection) {
    g_ptr_array_remove(status->watchers, connection);
}

void status_warn_of_restart(Status *status) {
    status->needs_restart = true;
}
