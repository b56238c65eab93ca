/* What the whole daemon shares. */
#pragma once

#include "common/plan/plan.h"
#include "common/plan/policy.h"

typedef struct Workspace Workspace;

typedef struct {
    sd_event *loop;
    sd_bus *bus;
    bool is_named;  /* until then, nobody would take a signal for Cordon's */
    Policy *policy; /* NULL while the administrator's file cannot be read */
    GError *policy_error;
    GHashTable *workspaces; /* by id */
    uid_t caller;           /* of the message being handled */
} Manager;

extern Manager manager;

/* A bad file leaves the policy as it was. */
bool manager_load_policy(GError **error);
const Policy *manager_policy(GError **error);

/* Of Workspace: those that `caller` may see, which for root is all. */
GPtrArray *manager_list(uid_t caller);
Workspace *manager_find(uid_t owner, const char *name);
Workspace *manager_find_by_path(const char *path);

/* `name` may be OWNER/NAME. For root, a plain name is looked for among all owners. */
Workspace *manager_resolve(uid_t caller, const char *name, GError **error);

/* That a new workspace's name is free, its owner is below the ceiling, and its image is there. */
bool manager_check_room(const Plan *plan, GError **error);

/* A system bus connection on the daemon's loop; the daemon ends if it is lost. */
bool bus_open(sd_bus **bus, bool with_descriptors, GError **error);

/* manager-bus.c */
bool manager_bus_serve(GError **error);

/* recovery.c: loads the stored workspaces, finds their keepers, and then calls `ready`. */
void recovery_start(void (*ready)(void));
/* Whether it is an auto-start workspace whose turn is still to come. */
bool recovery_will_start(const char *id);
