/* Children that do the engine's blocking work. Each ends when the engine does, and so does all that
 * it has started. */
#pragma once

#include "common/base/cleanup.h"

typedef struct Child Child;

enum { CHILD_FDS_MAX = 6 };

typedef struct {
    int (*run)(void *data); /* in the child; gives its exit status */
    void (*on_exit)(void *data, int exit_code);
    void *data;
    /* What become its descriptors 0, 1, 2 and so on; see descriptors_arrange(). */
    const int *fds;
    size_t fd_count;
    bool ends_tidily; /* it gets SIGTERM and time to finish, where others are killed */
} ChildTask;

/* If it fails, `on_exit` is not called. */
Child *child_start(ChildTask task, GError **error);

void child_stop(Child *child);

bool children_are_running(void);

/* The rest is for a child's own use. */

/* Moves fds[N] to N, and closes every other descriptor. A -1 stands for /dev/null. */
bool descriptors_arrange(const int *fds, size_t count);

/* Has only the system's PATH: the engine's came from some client, and may name a project's
 * folder. */
void environment_reset(void);

/* Moves into a new user namespace that maps only the user's own ids, and has every capability
 * there. False, with nothing changed, where the machine allows none. */
bool own_namespace_enter(void);

/* Gains access to the user's own files whatever their modes, if the machine allows that. It lasts
 * across exec. */
bool own_files_unlock(GError **error);
