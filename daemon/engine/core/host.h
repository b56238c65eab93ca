/* All that the engine needs from the program that runs it. For cordond that is polkit, systemd and
 * the journal: see daemon/system/main.c. daemon/user/main.c does without them. */
#pragma once

#include "common/plan/plan.h"
#include "common/wire/event.h"
#include "daemon/engine/core/job.h"

#define ACTION_CREATE "org.cordon.create"
#define ACTION_MANAGE_OTHERS "org.cordon.manage-others"
#define ACTION_MANAGE_IMAGES "org.cordon.manage-images"
#define ACTION_OWN_IMAGES "org.cordon.own-images"

typedef struct Workspace Workspace;

/* Each is called exactly once, perhaps at once. The second has either a result or an error. */
typedef void (*DoneFunc)(void *data, const GError *error);
typedef void (*ResultFunc)(void *data, GVariant *result, const GError *error);

/* A program to run on stored files, without root. It sees only the named folders of Cordon's state,
 * and ends with the daemon. */
typedef struct {
    Job *job;         /* gets its output and progress, and can cancel it */
    const char *role; /* see daemon/system/enter/ */
    uid_t uid;
    const char *program;
    const char *from, *to;    /* either may be NULL; neither may hold a user's text */
    const char *const *parts; /* folders to make in `to`, or NULL */
    bool writes_host;         /* it then gets time to finish, or to take back, what it has begun */
} Work;

/* `what` is "lines", "network" or "audit", of the workspace whose id is `subject`; or "events", of
 * the owner with that uid. */
typedef struct {
    const char *what;
    const char *subject;
    guint64 lines;
    const char *after; /* a cursor, or "" */
    bool wait;
} LogQuery;

/* Spare keepers: daemon/system/spare.h says what each of these does. */
typedef struct {
    void (*order)(const Plan *plan);
    void (*send_mailbox)(uid_t owner, const char *id);
    void (*hurry)(const Workspace *ended);
    void (*build_ahead)(const Workspace *ended);
    void (*alert)(uid_t owner, const char *project);
    const char *(*id)(uid_t owner);
    int (*claim)(const Plan *plan);
    bool (*wake)(const char *id, int connection, GError **error);
    void (*dismiss_all)(void);
    void (*clear_away)(void);
} Spares;

/* Where there is a `payer`, the work waits its turn among that user's. */
typedef struct {
    /* It succeeds only if every action is allowed. Anything may have changed by then. */
    void (*authorize)(const Call *call, const char *const *actions, DoneFunc done, void *data);
    /* `user` is a name or a uid. The result is for account_from_variant(). */
    void (*find_account)(uid_t payer, const char *user, ResultFunc done, void *data);
    /* The result is a KeeperProbe. `id` is a workspace's, or NULL for one that is to be made. It is
     * NULL for a host whose only back end can do everything. */
    void (*probe)(const char *backend, const char *id, ResultFunc done, void *data);
    /* These two may be NULL. The first hears of each name that is taken or given up, and the second
     * deletes what a stopped workspace has outside its folder. */
    void (*note_name)(const char *name, bool is_taken);
    void (*remove_elsewhere)(const Workspace *workspace, DoneFunc done, void *data);
    /* Stops a workspace that outlives its units. It may be NULL too. */
    void (*stop_elsewhere)(const Workspace *workspace, DoneFunc done, void *data);
    /* Ends what an older Cordon, which had no keeper, still runs in the workspace. Or NULL. */
    void (*end_older)(const Workspace *workspace, bool spares_commands, DoneFunc done, void *data);

    /* Units. To start one that exists gives ERROR_EXISTS, and to stop a missing one
     * ERROR_NOT_FOUND. A keeper has started once it listens, and goes on to build. */
    void (*start_keeper)(const Plan *plan, DoneFunc done, void *data);
    void (*start_gate)(const Plan *plan, DoneFunc done, void *data);
    /* Before each command. It is NULL where systemd holds the gate's socket. */
    void (*revive_gate)(const Plan *plan);
    void (*start_service)(const Plan *plan, DoneFunc done, void *data);
    /* Gives the unit's name, and the socket for the step's other half. If the unit cannot start,
     * that half finds the socket closed. */
    char *(*start_git_step)(const Workspace *workspace, const char *action, int *socket,
                            GError **error);
    void (*stop_unit)(const char *unit, DoneFunc done, void *data);
    void (*limit_workspace)(const Plan *plan, DoneFunc done, void *data);
    /* After a change to the policy, or to which of the owner's workspaces have units. */
    void (*limit_owner)(uid_t owner, DoneFunc done, void *data);

    /* Workers. `request` is a floating a{sv}. The result is an a{sv}, and is untrusted. */
    void (*start_worker)(Work work, GVariant *request, ResultFunc done, void *data);
    /* Empties the folder `name` in `parent`, or with no name each folder there, as their owner.
     * Neither may be a user's text. It does not see what is mounted below. */
    void (*delete_files)(const char *parent, const char *name, uid_t owner, DoneFunc done,
                         void *data);
    /* The result is an a{st} of bytes by name; a volume that took too long is left out. */
    void (*measure_volumes)(uid_t payer, uid_t owner, ResultFunc done, void *data);
    /* `plain_text` must stay open until `done`. */
    void (*encrypt)(int plain_text, const char *path, DoneFunc done, void *data);

    const Spares *spares; /* NULL for a host that has none */

    /* The journal. `fields` is name, value, name, value, NULL. */
    void (*log)(Event event, EventSubject subject, const char *const *fields, const char *text);
    /* The result is the tuple that ReadLog and its like return. */
    void (*read_log)(uid_t payer, const LogQuery *query, ResultFunc done, void *data);
} Host;
