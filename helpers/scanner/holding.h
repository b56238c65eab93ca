/* The held files and folders that this workspace has mounted: see common/wire/held.h. */
#pragma once

#include "common/wire/held.h"
#include "common/wire/shim-protocol.h"
#include "helpers/scanner/scanner.h"

typedef struct {
    char *top;
    HeldKind kind;
    const char *rule;
    bool is_outdated; /* one side may have changed */
    bool is_waiting;  /* it has a change that needs a later moment */
    bool is_pending;  /* the two sides differ */
    bool is_local;    /* the host's hidden file is not what git has, and is never shown */
    bool is_unwanted; /* git has asked to remove the folder */
    ino_t mounted_copy;
    GArray *twins; /* of ShimTwin: the files on which the two sides agree */
} Holding;

/* holding.c */

/* The one whose top is the path, or a folder above it; or NULL. */
Holding *holding_around(const char *path);
/* Compares its sides at once, and has the copy mounted. NULL if there can be no copy. */
Holding *holding_add(const char *top, HeldKind kind, const char *rule);
void holding_remove(const char *top);
void holding_update(Holding *holding, Moment moment);
Held *holding_open(const Holding *holding);

/* mount-points.c */

/* Keeps other workspaces from removing it, if it has one, until mount_points_leave(). */
void mount_point_use(const Held *held);
/* Only if it is still empty. */
void mount_point_remove(Held *held);

/* reconcile.c */

typedef enum {
    RECONCILED,
    RECONCILE_FAILED,    /* a side cannot be listed, is too large, or the copy cannot be written */
    RECONCILE_UNTRACKED, /* a hidden file of which nothing may be shown any more */
} Outcome;

/* Lets the copy follow the host's changes, and writes the host's own versions through. */
Outcome reconcile(Holding *holding, Held *held, Moment moment);
/* After a file has gone, as git does. */
void remove_empty_folders_above(const char *path, const char *limit);
