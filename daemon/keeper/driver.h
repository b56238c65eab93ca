/* What differs between back ends. A driver makes the place in which commands run, and gives the
 * keeper a spawner for it. The rest of the keeper is the same for all: see
 * docs/adding-a-back-end.md. */
#pragma once

#include "common/plan/abilities.h"
#include "daemon/keeper/gate.h"
#include "daemon/keeper/memory.h"
#include "daemon/keeper/native/redirect.h"
#include "daemon/keeper/notes.h"
#include "daemon/keeper/scanner.h"
#include "daemon/keeper/spawner.h"

typedef struct Driver Driver;

/* The workspace that a driver builds. */
typedef struct {
    const Driver *driver;
    Keeper *keeper;
    Notes *notes;
    bool is_fresh; /* it has new settings, and setup comes next; otherwise this is a mere start */
    /* For a driver that builds views. */
    Redirect *redirect;
    Scanner *scanner;
    /* For one whose guest brings their news. */
    Gate *gate;
    Memory *memory;
    /* The driver fills in these, and the keeper's `has_views` and `cgroup`. */
    Spawner *spawner;
    bool has_own_proxy; /* with `listen`: the gate on this machine is not its way out */
    void *state;
} Site;

/* What a driver finds on this machine. */
typedef struct {
    Abilities abilities;
    GVariantBuilder *reasons; /* a{ss}: why it lacks each of the others, by the ability's name */
    GVariantBuilder *place;   /* a{sv}: see KeeperProbe */
} Probe;

/* Named volumes that a far back end stores. The other two follow `list`, which adds a VolumeRow for
 * each, and are called only if the name is free, or unused. */
typedef struct {
    bool (*list)(GVariantBuilder *rows, GError **error);
    bool (*create)(const char *name, GError **error);
    bool (*remove)(const char *name, GError **error);
} DriverVolumes;

/* In the order of their calls. All but `create` may be NULL. */
struct Driver {
    const char *name;
    /* The most that it can do. `probe` takes away what this machine does not allow. */
    Abilities abilities;
    bool (*probe)(const Driver *driver, Probe *probe, GError **error);

    /* Before all else. It may replace this process with one that runs the keeper again. */
    bool (*wrap)(const char *id, GError **error);
    /* The keeper listens, but has no plan yet. */
    bool (*prepare)(Site *site, bool is_spare, GError **error);
    /* For a spare. It returns once the plan is there. */
    void (*wait_for_claim)(Site *site, int listener);
    /* It has the plan, but no loop yet. */
    bool (*create)(Site *site, GError **error);
    /* The covers and the network are in place. */
    bool (*finish)(Site *site, GError **error);
    /* Joins its network to that of a running member of its stack. */
    bool (*link)(Site *site, const char *peer, int network, GError **error);
    /* Before each command but a health check. A failure refuses that command. */
    bool (*refresh)(Site *site, GError **error);
    /* Before each caller's command, for masks that cannot follow the host. On ERROR_CANCELLED the
     * engine restarts the workspace. */
    bool (*check_masks)(Site *site, GError **error);
    /* Without it, the limits stay as they are until a restart. */
    bool (*change_limits)(Site *site, Limits limits, GError **error);
    /* With no views: gives a listener for what connects to that port of the loopback inside. */
    int (*listen)(Site *site, unsigned port, GError **error);
    /* For a gate or a service that runs where the workspace does. */
    bool (*change_network)(Site *site, GVariant *network, GError **error);
    bool (*stop_service)(Site *site, GError **error);
    /* Where the project is a copy: see drivers/far-copy.h. */
    bool (*exchange)(Site *site, bool sends, GError **error);
    /* After the last command. */
    void (*stop)(Site *site);

    /* In a process of their own. The first clears up after a keeper that was killed; on a far back
     * end, where a workspace outlives its keeper, it is what stops one. The second deletes what the
     * driver stores outside the workspace's folders. The third adds a FarRow for each of the
     * user's. */
    bool (*destroy)(const Driver *driver, const char *id, GError **error);
    bool (*remove)(const Driver *driver, const char *id, GError **error);
    bool (*list)(const Driver *driver, GVariantBuilder *rows, GError **error);
    bool removal_needs_no_stop; /* `remove` then comes without `destroy` */
    const DriverVolumes *volumes;
};
