#include "daemon/keeper/overlays.h"

#include "common/base/timer.h"

/* For the last command's caller to hear of its end first. */
enum { DELAY_USEC = 500 };

struct Overlays {
    const Keeper *keeper;
    guint64 users;
    bool remember_nothing;
    sd_event_source *timer;
};

Overlays *overlays_new(const Keeper *keeper) {
    return g_memdup2(&(Overlays){keeper}, sizeof(Overlays));
}

static int refresh(sd_event_source *source, uint64_t now, void *data) {
    Overlays *overlays = data;
    const GArray *all = overlays->keeper->overlays;
    for (guint i = 0; i < all->len && !overlays->remember_nothing; i++)
        overlay_refresh(g_array_index(all, int, i));
    overlays->remember_nothing = true;
    source_clear(&overlays->timer);
    return 0;
}

void overlays_enter(Overlays *overlays) {
    refresh(NULL, 0, overlays);
    overlays->remember_nothing = false;
    overlays->users++;
}

void overlays_leave(Overlays *overlays) {
    const Keeper *keeper = overlays->keeper;
    /* Other runs use those on a shelf. */
    if (--overlays->users == 0 && keeper->overlays->len > 0 && !shelf_is_needed(keeper->plan))
        timer_set(&overlays->timer, DELAY_USEC, refresh, overlays);
}
