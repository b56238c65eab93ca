/* Who starts a workspace's commands: root's keeper itself, into cgroups, or the guest. */
#pragma once

#include "common/base/error.h"
#include "common/wire/standby.h"
#include "daemon/keeper/native/core.h"

typedef struct Spawner Spawner;

/* A tree is a command with all that it has started. These may free it. */
typedef struct {
    /* Its first process has ended. If that leaves others, `on_empty` follows when they have. */
    void (*on_exit)(void *data, int exit_code, bool is_empty);
    void (*on_empty)(void *data);
    /* In place of both, if it turns out later that it did not start. */
    void (*on_failure)(void *data, const GError *error);
    void *data;
} TreeHooks;

typedef struct {
    const char *name; /* which no other command of this keeper has */
    bool is_check;
    TreeHooks hooks;
    Entry entry;
} Launch;

/* The first member of each kind of spawner. */
struct Spawner {
    /* Once there is a loop. It ends that loop if the workspace ends by itself. */
    bool (*watch)(Spawner *spawner, GError **error);
    /* Gives the tree. It borrows the launch's descriptors and strings only for this call. */
    void *(*spawn)(Spawner *spawner, const Launch *launch, GError **error);
    /* SIGKILL goes to the whole tree, and any other signal to the first process's group. */
    void (*signal)(void *tree, int number);
    void (*free)(void *tree);
    /* The first does not wait. The second says whether a freeze has taken hold yet. */
    bool (*freeze)(Spawner *spawner, bool frozen, GError **error);
    bool (*is_frozen)(Spawner *spawner);
    /* Without views: joins a connection to that port of the loopback inside. It borrows it. */
    bool (*dial)(Spawner *spawner, int connection, unsigned port, const void *group);
    /* Ends those that were dialled with this `group`. */
    void (*hang_up)(Spawner *spawner, const void *group);
    /* If a spawner has this, what it spawns only confines itself, and runs once it is released. */
    void (*release)(void *tree);
    /* It may have this too, to prepare for a command of that name. That must then differ from the
     * launch only in what it runs. Each call takes back the last, and NULL does only that. */
    void (*expect)(Spawner *spawner, const Launch *launch);
};

/* For a fork that has failed, by errno. */
static inline bool spawner_fail(GError **error) {
    return errno == EAGAIN ? fail(error, ERROR_LIMIT_EXCEEDED, NO_TASK_LEFT)
                           : fail_errno(error, "cannot start the command");
}
