#include "daemon/engine/life/recovery.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/timer.h"
#include "daemon/engine/core/disk.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/life/lifecycle.h"
#include "daemon/engine/life/network-change.h"
#include "daemon/engine/life/throwaway.h"

/* One stuck keeper must not keep the daemon from everyone. */
#define PATIENCE_USEC G_USEC_PER_SEC
#define AUTO_START_GAP_USEC (G_USEC_PER_SEC / 2)
/* Made once every auto-start workspace has had its turn. */
static const char *booted_marker(void) {
    g_autofree char *path = runtime_path("booted", NULL);
    return g_intern_string(path);
}

static void (*on_ready)(void);
static unsigned adopting;
static sd_event_source *patience;
static GQueue auto_starts; /* of ids */

bool recovery_will_start(const char *id) {
    return g_queue_find_custom(&auto_starts, id, (GCompareFunc)strcmp) != NULL;
}

/* By the clock, and not as each ends, so that one which hangs holds up no other. */
static int start_next(sd_event_source *source, uint64_t now, void *data) {
    static sd_event_source *timer;
    g_autofree char *id = g_queue_pop_head(&auto_starts);
    Workspace *workspace = id ? g_hash_table_lookup(manager.workspaces, id) : NULL;
    if (workspace)
        lifecycle_start(workspace, NULL, NULL);
    if (id)
        timer_set(&timer, AUTO_START_GAP_USEC, start_next, NULL);
    else
        mknod(booted_marker(), S_IFREG | 0600, 0);
    return 0;
}

static int become_ready(sd_event_source *source, uint64_t now, void *data) {
    source_clear(&patience);
    if (on_ready) {
        on_ready();
        on_ready = NULL;
        start_next(NULL, 0, NULL);
    }
    return 0;
}

static void on_adopted(void *data, Workspace *workspace, const GError *error) {
    print_failure(NULL, error);
    if (--adopting == 0)
        become_ready(NULL, 0, NULL);
}

static void on_removed(void *data, Workspace *workspace, const GError *error) {
    print_failure(NULL, error);
}

/* The last daemon may have ended between stopping an owner's last workspace and that owner's
 * slice. */
static void sync_owner_slices(GPtrArray *workspaces) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    FOR_EACH (Workspace, workspace, workspaces)
        if (!workspace_has_units(workspace) &&
            g_hash_table_add(seen, GUINT_TO_POINTER(workspace->record->owner)))
            manager.host->limit_owner(workspace->record->owner, print_failure, NULL);
}

static Workspace *load(const char *id, bool *removed) {
    g_autofree char *folder = g_build_filename(WORKSPACES_DIR, id, NULL);
    if (g_str_has_suffix(id, DRAFT_SUFFIX) && strlen(id) == ID_LENGTH + strlen(DRAFT_SUFFIX))
        remove_flat_folder(folder, NULL);
    /* An interrupted removal or import leaves an empty one. */
    if (!id_is_valid(id) || rmdir(folder) == 0)
        return NULL;
    g_autoptr(GError) error = NULL;
    Record *record = record_load(id, removed, &error);
    if (!record) {
        error_add_context(&error, "leaving %s as it is", folder);
        message_print(error->message);
        return NULL;
    }
    record_mark_interrupted(record, manager.bus ? "cordond or the machine went down"
                                                : "your engine or the machine went down");
    Workspace *workspace = workspace_new(record);
    g_autofree char *runtime = runtime_path(id, NULL);
    if (access(runtime, F_OK) == 0)
        workspace_change(workspace, CHANGE_UNITS_ORDERED);
    return workspace;
}

void recovery_start(void (*ready)(void)) {
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    g_autoptr(GPtrArray) half_removed = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) ids = folder_list(WORKSPACES_DIR, &error);
    /* To go on would be to say that there are none. */
    if (!ids) {
        message_print(error->message);
        exit(EXIT_FAILURE);
    }
    FOR_EACH (char, id, ids) {
        bool removed = false;
        Workspace *workspace = load(id, &removed);
        if (workspace)
            g_ptr_array_add(removed ? half_removed : kept, workspace);
    }

    /* Only now that all are loaded is it known which owners' slices are in use. */
    on_ready = ready;
    scratch_delete_all();
    if (manager.host->spares)
        manager.host->spares->clear_away();
    /* Reads the named lists. */
    manager_policy_for(0, NULL);
    sync_owner_slices(kept);
    sync_owner_slices(half_removed);
    adopting = 1;
    timer_set(&patience, PATIENCE_USEC, become_ready, NULL);
    bool booting = access(booted_marker(), F_OK) < 0;
    FOR_EACH (Workspace, workspace, half_removed)
        lifecycle_finish_removal(workspace, on_removed, NULL);
    FOR_EACH (Workspace, workspace, kept) {
        if (booting && spec_switch(workspace->record->spec, KEY_AUTO_START))
            g_queue_push_tail(&auto_starts, g_strdup(workspace->record->id));
        /* It ended with the machine, or never began. */
        if (workspace->record->holder && !workspace_has_units(workspace)) {
            lifecycle_remove(workspace, on_removed, NULL);
        } else if (workspace_has_units(workspace)) {
            throwaway_watch(workspace);
            adopting++;
            lifecycle_adopt(workspace, NULL, NULL);
            network_refresh(workspace, on_adopted, NULL);
        } else {
            scratch_delete_temporary(workspace->record->owner, workspace->record->id, NULL);
        }
    }
    on_adopted(NULL, NULL, NULL);
}
