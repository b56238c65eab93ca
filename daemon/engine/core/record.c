#include "daemon/engine/core/record.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/variant.h"
#include "common/spec/edition.h"
#include "common/wire/log-file.h"
#include "daemon/engine/core/call.h"
#include "daemon/engine/core/disk.h"
#include "daemon/engine/core/folder.h"

enum { RECORD_VERSION = 1 };

#define RECORD_FILE "record"
#define RETIRED_FILE "record.removed"

#define STORED_RECORD_FIELDS(F)                                                                    \
    F(UINT32, version, "version")                                                                  \
    F(TEXT, name, "name")                                                                          \
    F(VALUE, owner, "owner", "u") /* so that a missing one is not taken for root */                \
    F(TEXT, owner_name, "owner-name")                                                              \
    F(VALUE, spec, "spec", "a{sv}")                                                                \
    F(VALUE, edition, EDITION_FIELD, "u") /* missing for the first */                              \
    F(TEXT, setup, "setup")                                                                        \
    F(TEXT, setup_error, "setup-error")                                                            \
    F(OPTIONAL_TEXT, holder, "holder")                                                             \
    F(VALUE, initializers, "initializers", "a{sv}")                                                \
    F(VALUE, boundary, "boundary", "a{sv}")                                                        \
    F(TEXTS, shortfalls, "shortfalls")                                                             \
    F(VALUE, lacking, "lacking", "u")                                                              \
    F(VALUE, limits, "limits", "a{sv}")
DICT_TYPE(StoredRecord, stored_record, STORED_RECORD_FIELDS)

const char *const setup_state_names[SETUP_STATE_COUNT] = {"none", "running", "done", "failed",
                                                          "interrupted"};

static char *path_of(const char *id, const char *file) {
    return g_build_filename(WORKSPACES_DIR, id, file, NULL);
}

char *record_snapshots_path(const char *id) {
    return path_of(id, "snapshots");
}

Record *record_new(const Plan *plan, Spec *spec) {
    Record *record = g_new(Record, 1);
    *record = (Record){
        .id = g_strdup(plan->id),
        .name = g_strdup(plan->name),
        .owner = plan->owner->uid,
        .owner_name = g_strdup(plan->owner->name),
        .spec = spec,
        .setup = SETUP_RUNNING,
        .setup_error = g_strdup(""),
        .initializers = g_variant_ref_sink(g_variant_new("a{sv}", NULL)),
        .boundary = g_variant_ref_sink(plan_describe(plan)),
        .limits = g_variant_ref_sink(limits_describe(&plan->limits)),
        .shortfalls = g_strdupv(plan->shortfalls),
        .lacking = ABILITIES_ALL & ~plan->abilities,
    };
    return record;
}

void record_free(Record *record) {
    if (!record)
        return;
    g_free(record->id);
    g_free(record->name);
    g_free(record->owner_name);
    spec_free(record->spec);
    g_free(record->setup_error);
    g_free(record->holder);
    g_strfreev(record->shortfalls);
    g_clear_pointer(&record->initializers, g_variant_unref);
    g_clear_pointer(&record->boundary, g_variant_unref);
    g_clear_pointer(&record->limits, g_variant_unref);
    g_free(record);
}

/* The boundary is stored without its edition, and gets the record's back when it is read. */
static GVariant *with_edition(GVariant *boundary, const Spec *spec) {
    GVariantBuilder dict = DICT_BUILDER;
    FOR_EACH_CHILD (entry, boundary) {
        g_autoptr(GVariant) name = g_variant_get_child_value(entry, 0);
        if (!g_str_equal(g_variant_get_string(name, NULL), EDITION_FIELD))
            g_variant_builder_add_value(&dict, entry);
    }
    if (spec)
        dict_add(&dict, EDITION_FIELD, "u", edition_of_spec(spec));
    return g_variant_builder_end(&dict);
}

static void add_fields(GVariantBuilder *dict, const Record *record) {
    unsigned edition = edition_of_spec(record->spec);
    StoredRecord stored = {
        .version = RECORD_VERSION,
        .name = record->name,
        .owner = g_variant_new_uint32(record->owner),
        .owner_name = record->owner_name,
        .spec = spec_to_variant(record->spec),
        .edition = edition == FIRST_EDITION ? NULL : g_variant_new_uint32(edition),
        .setup = setup_state_names[record->setup],
        .setup_error = record->setup_error,
        .holder = record->holder,
        .initializers =
            g_variant_n_children(record->initializers) > 0 ? record->initializers : NULL,
        .boundary = with_edition(record->boundary, NULL),
        .limits = record->limits,
        .shortfalls = record->lacking ? (const char *const *)record->shortfalls : NULL,
        .lacking = record->lacking ? g_variant_new_uint32(record->lacking) : NULL,
    };
    stored_record_add(dict, &stored);
}

GVariant *record_to_variant(const Record *record) {
    GVariantBuilder dict = DICT_BUILDER;
    add_fields(&dict, record);
    return g_variant_builder_end(&dict);
}

/* SETUP_STATE_COUNT if there is no such state. */
static SetupState setup_state_named(const char *name) {
    SetupState state = 0;
    while (state < SETUP_STATE_COUNT && !g_str_equal(setup_state_names[state], name))
        state++;
    return state;
}

static bool read_fields(Record *record, GVariant *dict, GError **error) {
    g_auto(StoredRecord) stored = stored_record_read(dict);
    if (stored.version > RECORD_VERSION)
        return fail(error, ERROR_NOT_SUPPORTED, "a newer Cordon wrote it (format %u)",
                    stored.version);
    record->setup = setup_state_named(stored.setup);
    if (stored.version < 1 || !stored.owner || !stored.spec || !stored.boundary || !stored.limits ||
        record->setup == SETUP_STATE_COUNT)
        return fail(error, ERROR_FAILED, "a field is missing");
    if (!name_check("workspace", stored.name, error) ||
        !(record->spec = spec_from_variant(stored.spec, error)))
        return false;
    edition_load(record->spec, dict);
    record->name = g_strdup(stored.name);
    record->owner = g_variant_get_uint32(stored.owner);
    record->owner_name = g_strdup(stored.owner_name);
    record->setup_error = g_strdup(stored.setup_error);
    record->holder = g_strdup(stored.holder);
    record->initializers = g_variant_ref_sink(stored.initializers ? stored.initializers
                                                                  : g_variant_new("a{sv}", NULL));
    record->boundary = g_variant_ref_sink(with_edition(stored.boundary, record->spec));
    record->limits = g_variant_ref(stored.limits);
    record->shortfalls = g_strdupv((char **)stored.shortfalls);
    record->lacking = stored.lacking ? g_variant_get_uint32(stored.lacking) : 0;
    return true;
}

Record *record_from_variant(const char *id, GVariant *dict, GError **error) {
    g_autoptr(Record) record = g_new0(Record, 1);
    record->id = g_strdup(id);
    return read_fields(record, dict, error) ? g_steal_pointer(&record) : NULL;
}

void record_copy_setup(Record *record, const Record *from) {
    record->setup = from->setup;
    g_free(record->setup_error);
    record->setup_error = g_strdup(from->setup_error);
    g_variant_unref(record->initializers);
    record->initializers = g_variant_ref(from->initializers);
}

void record_mark_interrupted(Record *record, const char *why) {
    if (record->setup != SETUP_RUNNING)
        return;
    record->setup = SETUP_INTERRUPTED;
    g_free(record->setup_error);
    record->setup_error = g_strconcat("setup was interrupted: ", why, NULL);
}

void record_save(const Record *record, DoneFunc done, void *data) {
    g_autofree char *path = path_of(record->id, RECORD_FILE);
    disk_save(path, record_to_variant(record), done, data);
}

void record_begin(const Record *record, DoneFunc done, void *data) {
    g_autofree char *path = path_of(record->id, RECORD_FILE);
    g_autoptr(GError) error = NULL;
    if (record->holder) {
        disk_write_first(path, record_to_variant(record), &error);
        done(data, error);
    } else {
        disk_save_first(path, record_to_variant(record), done, data);
    }
}

void record_finish(const Record *record) {
    g_autofree char *path = path_of(record->id, RECORD_FILE);
    if (!record->holder)
        return;
    disk_sync(path, NULL, NULL);
    disk_sync(WORKSPACES_DIR, NULL, NULL);
}

void record_sync_folder(const char *id, DoneFunc done, void *data) {
    g_autofree char *folder = path_of(id, NULL);
    Gather *both = gather_new(done, data);
    disk_sync(folder, gather_done, gather_add(both));
    disk_sync(WORKSPACES_DIR, gather_done, both);
}

void record_save_in(const Record *record, const char *folder, const char *label, DoneFunc done,
                    void *data) {
    g_autofree char *path = g_build_filename(folder, RECORD_FILE, NULL);
    GVariantBuilder dict = DICT_BUILDER;
    add_fields(&dict, record);
    if (*label)
        snapshot_stamp_add(&dict, &(SnapshotStamp){.label = label, .time = g_get_real_time()});
    disk_save(path, g_variant_builder_end(&dict), done, data);
}

bool record_take_from_files(const char *id, GError **error) {
    g_autofree char *carried = path_of(id, "files/" RECORD_FILE);
    g_autofree char *path = path_of(id, RECORD_FILE);
    return rename(carried, path) == 0 || errno == ENOENT ||
           fail_errno(error, "cannot replace %s", path);
}

Record *record_load(const char *id, bool *removed, GError **error) {
    g_autofree char *retired = path_of(id, RETIRED_FILE);
    g_autofree char *current = path_of(id, RECORD_FILE);
    *removed = access(retired, F_OK) == 0;
    if (!record_take_from_files(id, error))
        return NULL;
    g_autoptr(GVariant) dict =
        variant_load(*removed ? retired : current, G_VARIANT_TYPE_VARDICT, error);
    return dict ? record_from_variant(id, dict, error) : NULL;
}

bool record_retire(const char *id, GError **error) {
    g_autofree char *current = path_of(id, RECORD_FILE);
    g_autofree char *retired = path_of(id, RETIRED_FILE);
    return rename(current, retired) == 0 || errno == ENOENT ||
           fail_errno(error, "cannot remove %s", current);
}

/* A save that was under way may have put a record beside the retired one, and must not outlast it.
 */
bool record_erase(const char *id, GError **error) {
    g_autofree char *files = files_path(id);
    g_autofree char *folder = path_of(id, NULL);
    g_autofree char *log = log_folder(id);
    g_autofree char *late = path_of(id, RECORD_FILE);
    unlink(late);
    return remove_flat_folder(files, error) && remove_flat_folder(log, error) &&
           remove_flat_folder(folder, error);
}
