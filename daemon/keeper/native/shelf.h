/* The shelf is a mount namespace that holds only the layers over the user's home.
 *
 * Runs in one project share their private home, and two overlays with one upper folder get in each
 * other's way: each remembers what was there, and fails once the other has changed it. So they
 * share the shelf too. Its keepers all hold one listening socket, and any of them hands the shelf
 * to a newcomer. When the last one ends, the kernel frees it all. */
#pragma once

#include <systemd/sd-event.h>

#include "common/plan/plan.h"

enum { SHELF_NAMESPACE, SHELF_ROOT, SHELF_LISTENER, SHELF_FD_COUNT };

/* Each is -1 if the plan needs none, or if the home's shelf is behind another door. */
typedef struct {
    int fds[SHELF_FD_COUNT];
} Shelf;

/* Whether it has layers over a home that other runs may share. */
bool shelf_is_needed(const Plan *plan);
/* It starts and ends in `host_mounts`. Unless it `may_join`, it fails if the home has one. */
bool shelf_open(Shelf *shelf, const Plan *plan, int host_mounts, bool may_join, GError **error);
bool shelf_serve(Shelf *shelf, sd_event *loop, GError **error);
/* For a spare. It has an empty shelf ready, which shelf_open() takes if it needs a new one. */
bool shelf_prepare(int host_mounts, GError **error);
