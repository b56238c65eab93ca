#include "daemon/engine/life/throwaway.h"

#include "common/wire/bus-names.h"
#include "daemon/engine/life/lifecycle.h"

/* One for all, since the bus allows only so many; and none while it is not needed, since it hears
 * of every client that leaves. */
static sd_bus_slot *match;

static void remove_held_by(const char *name) {
    g_autoptr(GPtrArray) list = manager_list(0);
    bool others = false;
    FOR_EACH (Workspace, workspace, list) {
        const char *holder = workspace->record->holder;
        if (g_strcmp0(holder, name) == 0) {
            manager.host->hurry_spare(workspace->record->owner);
            lifecycle_remove(workspace, NULL, NULL);
        } else {
            others = others || holder;
        }
    }
    if (!others)
        match = sd_bus_slot_unref(match);
}

static int on_name_lost(sd_bus_message *signal, void *data, sd_bus_error *unused) {
    const char *name = NULL;
    if (g_strcmp0(sd_bus_message_get_sender(signal), BUS_DRIVER) == 0 &&
        sd_bus_message_read(signal, "s", &name) > 0)
        remove_held_by(name);
    return 0;
}

static int on_has_owner(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    g_autofree char *name = data;
    int has_owner = true;
    if (sd_bus_message_read(reply, "b", &has_owner) > 0 && !has_owner)
        remove_held_by(name);
    return 0;
}

void throwaway_watch(Workspace *workspace) {
    const char *holder = workspace->record->holder;
    if (!holder)
        return;
    if (!match)
        sd_bus_add_match_async(manager.bus, &match,
                               "type='signal',sender='" BUS_DRIVER
                               "',member='NameOwnerChanged',arg2=''",
                               on_name_lost, NULL, NULL);
    /* The holder may have left before the match was added, and then no signal comes. The bus
     * handles this question after the match, so one of the two sees it leave. Both may, and a
     * second removal does nothing. */
    sd_bus_call_method_async(manager.bus, NULL, BUS_DRIVER, BUS_DRIVER_PATH, BUS_DRIVER,
                             "NameHasOwner", on_has_owner, g_strdup(holder), "s", holder);
}
