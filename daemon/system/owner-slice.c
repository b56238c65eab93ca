#include "daemon/system/owner-slice.h"

#include "common/base/error.h"
#include "common/base/names.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/quota.h"
#include "daemon/engine/core/workspace.h"
#include "daemon/system/units.h"

typedef struct {
    uid_t owner;
    DoneFunc done;
    void *data;
} Sync;

/* Of Sync. The first one for each owner is running. */
static GPtrArray *queue;
static Quota holds = {.limit = G_MAXUINT};

void owner_slice_hold(uid_t owner) {
    quota_take(&holds, owner);
}

void owner_slice_release(uid_t owner) {
    quota_give_back(&holds, owner);
}

static Sync *first_for(uid_t owner) {
    FOR_EACH (Sync, sync, queue)
        if (sync->owner == owner)
            return sync;
    return NULL;
}

static void run(Sync *sync);

static void on_synced(void *data, const GError *error) {
    g_autofree Sync *sync = data;
    g_ptr_array_remove(queue, sync);
    Sync *next = first_for(sync->owner);
    if (next)
        run(next);
    sync->done(sync->data, error_unless(error, ERROR_NOT_FOUND));
}

static void on_started(void *data, const GError *error) {
    const Sync *sync = data;
    if (g_error_matches(error, CORDON_ERROR, ERROR_EXISTS))
        units_limit_owner_slice(sync->owner, &manager.policy->user_ceiling, on_synced, data);
    else
        on_synced(data, error);
}

static gboolean is_in_slice_of(void *id, void *value, void *owner) {
    const Workspace *workspace = value;
    return workspace_has_units(workspace) && workspace->record->owner == GPOINTER_TO_UINT(owner);
}

static void run(Sync *sync) {
    g_autofree char *slice = unit_owner_slice(sync->owner);
    if (quota_taken(&holds, sync->owner) == 0 &&
        !g_hash_table_find(manager.workspaces, is_in_slice_of, GUINT_TO_POINTER(sync->owner)))
        units_stop(slice, on_synced, sync);
    else if (manager.policy)
        units_start_owner_slice(sync->owner, &manager.policy->user_ceiling, on_started, sync);
    else
        on_synced(sync, NULL);
}

void owner_slice_sync(uid_t owner, DoneFunc done, void *data) {
    if (!queue)
        queue = g_ptr_array_new();
    Sync *sync = g_new(Sync, 1);
    *sync = (Sync){owner, done, data};
    g_ptr_array_add(queue, sync);
    if (first_for(owner) == sync)
        run(sync);
}
