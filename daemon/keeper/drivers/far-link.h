/* A keeper's link to a resident guest (common/wire/resident.h), over a stream that may break.
 *
 * When it does, the running commands fail with the cause, and the keeper stays. It connects again
 * by itself, and at once for a new command. Ports that the gate serves are carried over the
 * link. */
#pragma once

#include "daemon/keeper/drivers/far-copy.h"
#include "daemon/keeper/drivers/far-install.h"

typedef enum {
    GATE_HERE,   /* programs reach this machine's as a proxy, over the link */
    GATE_BESIDE, /* one runs beside the workspace */
    GATE_UNUSED, /* the service enforces the rules, so programs get no proxy */
} GatePlace;

typedef enum {
    FATE_UNKNOWN,  /* it may well be running */
    FATE_RESTARTS, /* its processes have ended, and it is coming back with its files */
    FATE_GONE,
} Fate;

/* All but the first two may be left out. */
typedef struct {
    const Client *way; /* see far-install.h; it must last, and may change */
    /* For a stream that has broken, whose client had that exit status. It sets `cause` if it knows
     * more. ERROR_LIMIT_EXCEEDED is a kill for memory. */
    Fate (*explain)(int status, GError **cause);
    GatePlace gate;
    /* Its first process is the resident. Otherwise it is as far_install() leaves it. */
    bool has_resident;
    void (*on_connected)(void);
    void (*on_kept)(void); /* for a throwaway, once it is one no more */
} FarPlace;

/* Connects, fills in the site's spawner, and brings the copies up to date. */
bool far_link_open(Site *site, FarPlace place, GError **error);

/* The GateSettings of a gate beside the workspace, with no key and no password. Floating. */
GVariant *far_gate_settings(const Plan *plan, GVariant *network);

bool far_link_refresh(Site *site, GError **error);
int far_link_listen(Site *site, unsigned port, GError **error);
bool far_link_change_network(Site *site, GVariant *network, GError **error);
bool far_link_stop_service(Site *site, GError **error);
void far_link_stop(Site *site);

/* What every far Driver has. */
#define FAR_ABILITIES                                                                              \
    (ABILITY_FILES | ABILITY_IMAGES | ABILITY_LIMITS | ABILITY_NO_NETWORK | ABILITY_GATE |         \
     ABILITY_PORTS | ABILITY_SERVICE | ABILITY_TOOLS | ABILITY_SESSIONS | ABILITY_IDLE |           \
     ABILITY_REVIEW)
#define FAR_HOOKS                                                                                  \
    .refresh = far_link_refresh, .listen = far_link_listen, .stop_service = far_link_stop_service, \
    .exchange = far_copy_exchange, .stop = far_link_stop, .removal_needs_no_stop = true
