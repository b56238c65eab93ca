/* A workspace as the daemon knows it: its record, and while it runs, its plan and its keeper. */
#pragma once

#include "common/plan/plan.h"
#include "common/wire/event.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/record.h"

typedef struct Health Health;
typedef struct Provision Provision;

typedef void (*KeeperFunc)(void *data, const GError *error);

struct Workspace {
    Record *record;
    char *path;
    char *failure; /* why it is not running, or NULL if it was simply stopped */
    char *job;     /* the path of the last job that set it up, or NULL */
    bool removed;  /* gone from the API, while its files are deleted */
    bool in_slice; /* it has units, or is about to */
    bool is_frozen;
    GQueue operations;

    Plan *plan;
    int keeper;
    int spare; /* the connection of one that it has claimed, until that is woken */
    sd_event_source *keeper_source;
    int network;      /* its namespace, if it is in a stack */
    bool is_linked;   /* to those members that ran before it */
    GVariant *status; /* the keeper's last word; set exactly while the workspace runs */
    KeeperFunc on_answer;
    void *answer_data;
    sd_event_source *answer_timer;
    Health *health;
    Provision *provision;

    const char *announced_state;
    const char *announced_health;
};

/* Takes the record, and adds the workspace to the manager. */
Workspace *workspace_new(Record *record);
void workspace_free(Workspace *workspace);

/* NULL clears it. It outlasts the daemon, until the next boot. */
void workspace_set_failure(Workspace *workspace, const char *message);
const char *workspace_state(const Workspace *workspace);
EventSubject workspace_subject(const Workspace *workspace);

/* Calls `done` when the keeper has reported, or cannot. */
void workspace_connect(Workspace *workspace, KeeperFunc done, void *data);
/* One question at a time, from an operation. */
void workspace_ask(Workspace *workspace, const char *type, GVariantBuilder *body, KeeperFunc done,
                   void *data);
/* A question too: joins it to the members of its stack that are running. */
void workspace_link(Workspace *workspace, KeeperFunc done, void *data);
/* Forgets all that belongs to a running workspace. */
void workspace_disconnect(Workspace *workspace);

/* Asks the keeper to start a command. `request` is a builder of a{sv}. */
bool workspace_exec(Workspace *workspace, GVariantBuilder *request, const int *fds, size_t count,
                    GError **error);

/* workspace-bus.c */
bool workspace_bus_serve(GError **error);
/* Of its properties in GetManagedObjects. */
size_t workspace_listed_size(const Workspace *workspace);
/* Broadcasts whichever of the state and the health has changed. */
void workspace_announce(Workspace *workspace);
void workspace_announce_added(Workspace *workspace);
void workspace_announce_removed(Workspace *workspace);
