#include "daemon/user/visits.h"

#include "common/base/error.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/spec/far.h"
#include "common/wire/probe.h"
#include "daemon/engine/life/lifecycle.h"
#include "daemon/user/environment.h"
#include "daemon/user/probe.h"
#include "daemon/user/program.h"

enum { ROWS_MAX = 4096 };

typedef struct {
    char *backend;
    GStrv environment;
    GVariant *probe;
    Spec *place;
    Account *owner;
    unsigned waits;
    GError *error;
    DoneFunc done;
    void *data;
} Search;

void visits_resume(void) {
    static bool is_done;
    g_autoptr(GPtrArray) all = is_done ? NULL : manager_list(manager.caller);
    is_done = true;
    FOR_EACH (Workspace, workspace, all) {
        const char *id = workspace->record->id;
        if (!workspace_has_units(workspace) && far_has_marker(id, FAR_RUNNING) &&
            !far_has_marker(id, FAR_VISITOR) && !workspace->record->holder)
            lifecycle_start(workspace, NULL, NULL);
    }
}

static void finish_one(void *data, const GError *error) {
    Search *search = data;
    if (error && !search->error)
        search->error = g_error_copy(error);
    if (--search->waits > 0)
        return;
    search->done(search->data, search->error);
    g_free(search->backend);
    g_strfreev(search->environment);
    g_clear_pointer(&search->probe, g_variant_unref);
    g_clear_pointer(&search->place, spec_free);
    g_clear_pointer(&search->owner, account_free);
    g_clear_error(&search->error);
    g_free(search);
}

static void note_state(const char *id, bool is_running) {
    if (!is_running)
        far_remove_marker(id, FAR_RUNNING);
    else if (!far_has_marker(id, FAR_RUNNING))
        far_write_marker(id, FAR_RUNNING, "", NULL);
}

typedef struct {
    Search *search;
    Record *record;
    bool is_running;
} Visit;

/* A record must not be served without its marker, or its keeper would make the pod anew. */
static void on_saved(void *data, const GError *failure) {
    g_autofree Visit *visit = data;
    g_autoptr(Record) record = visit->record;
    g_autoptr(GError) error = NULL;
    if (!failure && !g_hash_table_contains(manager.workspaces, record->id) &&
        far_write_marker(record->id, FAR_VISITOR, "", &error)) {
        note_state(record->id, visit->is_running);
        if (manager_find(record->owner, record->name)) {
            record_erase(record->id, NULL);
        } else {
            workspace_new(g_steal_pointer(&record));
        }
    }
    finish_one(visit->search, failure ? failure : error);
}

/* A row that is not sound is left out. One whose name is taken here gets its id as well. */
static void add_visit(Search *search, const FarRow *row) {
    g_autoptr(Spec) spec = spec_new();
    g_autofree char *name = manager_find(search->owner->uid, row->name)
                                ? g_strdup_printf("%.50s-%s", row->name, row->id)
                                : g_strdup(row->name);
    bool is_sound = name_check("workspace", name, NULL) && spec_merge(spec, search->place, NULL) &&
                    spec_set_text(spec, KEY_BACKEND, search->backend, NULL) &&
                    spec_set_text(spec, KEY_IMAGE, row->image, NULL) &&
                    spec_set_text(spec, KEY_MOUNT_AT, row->workdir, NULL) &&
                    spec_set_text(spec, KEY_NETWORK_MODE, row->network, NULL);
    g_autoptr(Plan) plan =
        is_sound ? manager_plan(row->id, name, spec, search->owner, search->probe, NULL, NULL)
                 : NULL;
    if (!plan)
        return;
    Visit *visit = g_new(Visit, 1);
    *visit = (Visit){search, record_new(plan, g_steal_pointer(&spec)), row->is_running};
    visit->record->setup = SETUP_NONE;
    search->waits++;
    record_begin(visit->record, on_saved, visit);
}

static void on_forgotten(void *search, Workspace *workspace, const GError *error) {
    finish_one(search, error);
}

static void forget_removed(Search *search, GHashTable *listed) {
    g_autoptr(GPtrArray) all = manager_list(search->owner->uid);
    g_autofree char *here = far_settings_print(search->place, search->backend);
    FOR_EACH (Workspace, workspace, all) {
        const Record *record = workspace->record;
        g_autofree char *there = far_settings_print(record->spec, search->backend);
        if (!far_has_marker(record->id, FAR_VISITOR) || g_hash_table_contains(listed, record->id) ||
            !g_str_equal(here, there))
            continue;
        /* Only the record goes. The list may be another login's, or of a cluster of the same name,
         * and without these markers no driver takes the workspace for one that it is to delete. */
        far_remove_marker(record->id, FAR_VISITOR);
        far_remove_marker(record->id, FAR_RUNNING);
        search->waits++;
        lifecycle_remove(workspace, on_forgotten, search);
    }
}

static void on_listed(void *data, GVariant *output, const GError *error) {
    Search *search = data;
    g_autoptr(GBytes) bytes = output ? g_variant_get_data_as_bytes(output) : NULL;
    g_autoptr(GVariant) rows = bytes ? variant_from_bytes(G_VARIANT_TYPE("aa{sv}"), bytes) : NULL;
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; rows && i < MIN(g_variant_n_children(rows), ROWS_MAX); i++) {
        g_autoptr(GVariant) each = g_variant_get_child_value(rows, i);
        g_auto(FarRow) row = far_row_read(each);
        if (!id_is_valid(row.id) || !g_hash_table_add(listed, g_strdup(row.id)))
            continue;
        const Workspace *known = g_hash_table_lookup(manager.workspaces, row.id);
        if (!known)
            add_visit(search, &row);
        else if (!workspace_has_units(known) &&
                 backend_is_far(spec_text(known->record->spec, KEY_BACKEND)))
            note_state(row.id, row.is_running);
    }
    if (rows)
        forget_removed(search, listed);
    finish_one(search, error);
}

static void on_account(void *data, GVariant *result, const GError *error) {
    Search *search = data;
    if (error) {
        finish_one(search, error);
        return;
    }
    search->owner = account_from_variant(result);
    program_run(ARGV(USER_KEEPER_PROGRAM, "list", search->backend), search->environment, on_listed,
                search);
}

static void on_probed(void *data, GVariant *result, const GError *failure) {
    Search *search = data;
    g_auto(KeeperProbe) probe = keeper_probe_read(result);
    g_autoptr(GError) error = NULL;
    g_autofree char *user = g_strdup_printf("%u", geteuid());
    if (probe.error)
        error_from_variant(&error, probe.error);
    if (failure || error || !(search->place = spec_from_variant(probe.place, &error))) {
        finish_one(search, failure ? failure : error);
        return;
    }
    search->probe = g_variant_ref(result);
    manager.host->find_account(geteuid(), user, on_account, search);
}

void visits_find(const char *backend, DoneFunc done, void *data) {
    Search *search = g_new(Search, 1);
    *search = (Search){g_strdup(backend), environment_for(backend, NULL), .waits = 1, .done = done,
                       .data = data};
    probe_backend(backend, NULL, on_probed, search);
}
