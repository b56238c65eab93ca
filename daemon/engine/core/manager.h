/* What the whole daemon shares. */
#pragma once

#include "common/plan/plan.h"
#include "common/plan/policy.h"
#include "daemon/engine/core/host.h"

typedef struct {
    const Host *host;
    sd_event *loop;
    sd_bus *bus;      /* NULL in a user's engine, whose callers are all that user */
    sd_bus *side_bus; /* the daemon's second connection, which has no name and takes no calls */
    GPtrArray *peers; /* of sd_bus: those of its callers who want signals; NULL in the daemon */
    bool is_named;    /* until then, nobody would take a signal for Cordon's */
    Policy *policy;   /* NULL while the administrator's file cannot be read */
    GError *policy_error;
    GHashTable *workspaces; /* by id */
    uid_t caller;           /* of the message being handled */
    GVariant *environment;  /* that caller's, as an aay, in a user's engine; otherwise NULL */
} Manager;

extern Manager manager;

/* A bad file leaves the policy as it was. */
bool manager_load_policy(GError **error);
const Policy *manager_policy(GError **error);
/* With the present lists and images, also that user's own, until the next call. 0 is nobody. */
const Policy *manager_policy_for(uid_t user, GError **error);

/* What the spec's back end can do here: see Host. The daemon's result is NULL. */
void manager_probe(const Spec *spec, const char *id, ResultFunc done, void *data);
/* `probe` is what that gave, and `environment` a caller's or NULL. */
Plan *manager_plan(const char *id, const char *name, const Spec *spec, const Account *owner,
                   GVariant *probe, GVariant *environment, GError **error);

/* Of Workspace: those that `caller` may see, which for root is all. */
GPtrArray *manager_list(uid_t caller);
/* With no name, any of that owner's. */
Workspace *manager_find(uid_t owner, const char *name);
Workspace *manager_find_by_path(const char *path);

/* `name` may be OWNER/NAME. For root, a plain name is looked for among all owners. */
Workspace *manager_resolve(uid_t caller, const char *name, GError **error);

/* That a new workspace's name is free, its owner is below the ceiling, and its image is there. */
bool manager_check_room(const Plan *plan, GError **error);

/* A DoneFunc for a result that nobody waits for. */
void print_failure(void *data, const GError *error);
