#include "daemon/keeper/idle.h"

#include "common/base/quantity.h"
#include "common/base/timer.h"

struct Idle {
    const Keeper *keeper;
    const Service *service;
    bool commands_are_running;
    sd_event_source *timer;
    bool has_timed_out;
};

Idle *idle_new(const Keeper *keeper, const Service *service) {
    Idle *idle = g_new(Idle, 1);
    *idle = (Idle){keeper, service};
    return idle;
}

static int on_time(sd_event_source *source, uint64_t now, void *data) {
    Idle *idle = data;
    idle->has_timed_out = true;
    keeper_publish_soon(idle->keeper);
    return 0;
}

void idle_set_commands_running(Idle *idle, bool are_running) {
    idle->commands_are_running = are_running;
    idle_update(idle);
}

void idle_update(Idle *idle) {
    double seconds = idle->keeper->plan->idle_timeout;
    if (service_is_active(idle->service) || idle->commands_are_running || seconds == 0)
        idle_reset(idle);
    else if (!idle->timer)
        timer_set(&idle->timer, usec_from_seconds(seconds), on_time, idle);
}

void idle_reset(Idle *idle) {
    source_clear(&idle->timer);
    idle->has_timed_out = false;
}

bool idle_has_timed_out(const Idle *idle) {
    return idle->has_timed_out;
}
