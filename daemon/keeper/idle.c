/* Notices that nothing has run for workspace.idle-timeout. The daemon does the stopping, so that no
 * command which is on its way is lost. */

#include "common/base/quantity.h"
#include "common/base/timer.h"
#include "daemon/keeper/keeper.h"

static int on_time(sd_event_source *source, uint64_t now, void *data) {
    Keeper *keeper = data;
    keeper->is_idle = true;
    peers_publish(keeper);
    return 0;
}

void idle_update(Keeper *keeper) {
    bool serving = keeper->service.launcher || g_str_equal(keeper->service.state, "restarting");
    if (serving || commands_are_running(keeper) || keeper->plan->idle_timeout == 0)
        idle_reset(keeper);
    else if (!keeper->idle_timer)
        timer_set(&keeper->idle_timer, usec_from_seconds(keeper->plan->idle_timeout), on_time,
                  keeper);
}

void idle_reset(Keeper *keeper) {
    source_clear(&keeper->idle_timer);
    keeper->is_idle = false;
}
