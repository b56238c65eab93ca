/* A view is a mount namespace: what the owner, or the agent, sees. */
#pragma once

#include "common/base/host-paths.h"
#include "common/confine/tree.h"
#include "common/plan/plan.h"
#include "daemon/keeper/native/shelf.h"

/* A user's keeper builds views behind a door: in a user namespace that has only the user's ids, and
 * in which it has every capability. There it is the owner all along, and setfsuid(0) changes
 * nothing. So no file is closed to commands by its owner or its mode, but only by a mount. */
static inline bool behind_door(void) {
    return engine_is_users();
}

/* What is built beside the workspace's own views, if the plan needs it. */
enum { SCANNERS_VIEW = VIEW_COUNT, HOME_OVERLAY };

/* User namespaces; each is -1 unless the plan needs it. */
typedef struct {
    int root;          /* see tree_from_host() */
    int image;         /* the owner's commands run in it; behind a door, even with no image */
    int without_image; /* with sudo, for the mounts that the user must be able to clean up */
    int review;        /* its layer is mounted from there, and those over the home */
} IdMaps;

/* The descriptors of a built view. The scanner's has only the first, and an overlay only itself. */
enum { BUILT_NAMESPACE, BUILT_COVERS, BUILT_SCRATCH, BUILT_FD_COUNT };

/* Makes the views' image from a container's root. `stage` is the caller's mount namespace. */
typedef bool StageContainer(const Plan *plan, int container_root, int stage, GError **error);

typedef struct {
    IdMaps maps;
    GPtrArray *warnings;
    bool (*on_built)(int view, const int *fds, size_t count, void *data);
    void *data;
    const int *why_sockets; /* one to bind in each view */
    Shelf shelf;
    GHashTable *layered; /* by PlanMount: where each layer that could be made is staged */
    const char *slice;   /* the path of the cgroup that carries the limits, or NULL */
    const char *cpus;    /* from cpus_list() */
    int proc;            /* the host's */
    int container_root;  /* a detached tree that takes the image's place; or -1 */
    StageContainer *stage_container; /* with that */
    const int *trust;                /* as the keeper has it */
} Views;

/* In COVERS_DIR: what /sys shows as the list of CPUs that are online. */
#define ONLINE_CPUS_COVER "online-cpus"

/* Leaves the caller in the agent's view, with the owner's ids. `init` is NULL behind a door. */
bool views_build(const Plan *plan, const Account *init, Views *views, GError **error);

/* Has a HOME_OVERLAY forget what it has looked up, so that it shows the host's later changes. */
void overlay_refresh(int overlay);

/* Before a lower memory limit is set, since one below what /dev/shm holds would kill all. */
bool view_resize_scratch(int shared_memory, guint64 memory, GError **error);

/* Whether LINKS_DIR must supply `cordon why`. */
bool view_needs_link_to_cordon(const Plan *plan);

/* An empty file or folder among those covers. */
int view_open_mask(int covers, bool is_folder);

/* Keeps a folder from being renamed in this view. `covers` is COVERS_DIR. */
bool view_pin(int covers, int folder, GError **error);

/* With sudo, it makes a writable tree refuse files that any of the image's users would own. */
bool view_keep_from_sudo(const IdMaps *maps, const PlanMount *mount, int tree, GError **error);
