#include "daemon/engine/core/record.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/variant.h"
#include "common/spec/edition.h"
#include "daemon/engine/core/folder.h"

enum { RECORD_VERSION = 1 };

#define RECORD_FILE "record"
#define RETIRED_FILE "record.removed"

const char *const setup_state_names[SETUP_STATE_COUNT] = {"none", "running", "done", "failed",
                                                          "interrupted"};

static char *path_of(const char *id, const char *file) {
    return g_build_filename(WORKSPACES_DIR, id, file, NULL);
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
    g_clear_pointer(&record->initializers, g_variant_unref);
    g_clear_pointer(&record->boundary, g_variant_unref);
    g_clear_pointer(&record->limits, g_variant_unref);
    g_free(record);
}

/* The boundary is stored without its edition, and gets the record's back when it is read. */
static GVariant *with_edition(GVariant *boundary, const Spec *spec) {
    GVariantBuilder dict = DICT_BUILDER;
    FOR_EACH_CHILD (entry, boundary) {
        const char *name = NULL;
        g_variant_get_child(entry, 0, "&s", &name);
        if (!g_str_equal(name, EDITION_FIELD))
            g_variant_builder_add_value(&dict, entry);
    }
    if (spec)
        dict_add(&dict, EDITION_FIELD, "u", edition_of_spec(spec));
    return g_variant_builder_end(&dict);
}

GVariant *record_to_variant(const Record *record) {
    GVariantBuilder dict = DICT_BUILDER;
    dict_add(&dict, "version", "u", RECORD_VERSION);
    dict_add(&dict, "name", "s", record->name);
    dict_add(&dict, "owner", "u", record->owner);
    dict_add(&dict, "owner-name", "s", record->owner_name);
    dict_put(&dict, "spec", spec_to_variant(record->spec));
    edition_store(record->spec, &dict);
    dict_add(&dict, "setup", "s", setup_state_names[record->setup]);
    dict_add(&dict, "setup-error", "s", record->setup_error);
    if (record->holder)
        dict_add(&dict, "holder", "s", record->holder);
    if (g_variant_n_children(record->initializers) > 0)
        dict_put(&dict, "initializers", record->initializers);
    dict_put(&dict, "boundary", with_edition(record->boundary, NULL));
    dict_put(&dict, "limits", record->limits);
    return g_variant_builder_end(&dict);
}

static bool read_fields(Record *record, GVariant *dict, GError **error) {
    double version = dict_number(dict, "version");
    if (version > RECORD_VERSION)
        return fail(error, ERROR_NOT_SUPPORTED, "a newer Cordon wrote it (format %g)", version);
    record->name = g_strdup(dict_string(dict, "name"));
    record->owner_name = g_strdup(dict_string(dict, "owner-name"));
    record->setup_error = g_strdup(dict_string(dict, "setup-error"));
    g_variant_lookup(dict, "holder", "s", &record->holder);
    if (!g_variant_lookup(dict, "initializers", "@a{sv}", &record->initializers))
        record->initializers = g_variant_ref_sink(g_variant_new("a{sv}", NULL));
    record->boundary = g_variant_lookup_value(dict, "boundary", G_VARIANT_TYPE_VARDICT);
    record->limits = g_variant_lookup_value(dict, "limits", G_VARIANT_TYPE_VARDICT);
    while (record->setup < SETUP_STATE_COUNT &&
           !g_str_equal(setup_state_names[record->setup], dict_string(dict, "setup")))
        record->setup++;
    g_autoptr(GVariant) spec = g_variant_lookup_value(dict, "spec", G_VARIANT_TYPE_VARDICT);
    if (version < 1 || !g_variant_lookup(dict, "owner", "u", &record->owner) || !spec ||
        !record->boundary || !record->limits || record->setup == SETUP_STATE_COUNT)
        return fail(error, ERROR_FAILED, "a field is missing");
    if (!name_check("workspace", record->name, error) ||
        !(record->spec = spec_from_variant(spec, error)))
        return false;
    edition_load(record->spec, dict);
    g_autoptr(GVariant) stored = record->boundary;
    record->boundary = g_variant_ref_sink(with_edition(stored, record->spec));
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

/* The folder appears whole, so a crash leaves none that could pass for a damaged one. */
static bool save_first(const Record *record, const char *folder, bool durable, GError **error) {
    g_autofree char *draft = g_strconcat(folder, DRAFT_SUFFIX, NULL);
    if (g_mkdir_with_parents(draft, 0700) < 0)
        return fail_errno(error, "cannot make %s", folder);
    g_autofree char *path = g_build_filename(draft, RECORD_FILE, NULL);
    if (variant_save(path, record_to_variant(record), durable, error) &&
        (rename(draft, folder) == 0 || fail_errno(error, "cannot make %s", folder)))
        return !durable || sync_path(WORKSPACES_DIR, error);
    remove_flat_folder(draft, NULL);
    return false;
}

bool record_save(const Record *record, GError **error) {
    g_autofree char *folder = path_of(record->id, NULL);
    return access(folder, F_OK) == 0 ? record_save_in(record, folder, "", error)
                                     : save_first(record, folder, true, error);
}

bool record_begin(const Record *record, GError **error) {
    g_autofree char *folder = path_of(record->id, NULL);
    return record->holder ? save_first(record, folder, false, error) : record_save(record, error);
}

bool record_finish(const Record *record, GError **error) {
    g_autofree char *path = path_of(record->id, RECORD_FILE);
    return !record->holder || (sync_path(path, error) && sync_path(WORKSPACES_DIR, error));
}

bool record_save_in(const Record *record, const char *folder, const char *label, GError **error) {
    g_autofree char *path = g_build_filename(folder, RECORD_FILE, NULL);
    g_autoptr(GVariant) plain = g_variant_ref_sink(record_to_variant(record));
    g_auto(GVariantDict) dict = G_VARIANT_DICT_INIT(plain);
    if (*label) {
        g_variant_dict_insert(&dict, "label", "s", label);
        g_variant_dict_insert(&dict, "time", "t", (guint64)g_get_real_time());
    }
    return variant_save(path, g_variant_dict_end(&dict), true, error);
}

bool record_take_from_files(const char *id, GError **error) {
    g_autofree char *carried = path_of(id, "files/" RECORD_FILE);
    g_autofree char *path = path_of(id, RECORD_FILE);
    g_autofree char *folder = path_of(id, NULL);
    if (rename(carried, path) < 0)
        return errno == ENOENT || fail_errno(error, "cannot replace %s", path);
    return sync_path(folder, error);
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
    g_autofree char *folder = path_of(id, NULL);
    g_autofree char *current = path_of(id, RECORD_FILE);
    g_autofree char *retired = path_of(id, RETIRED_FILE);
    if (rename(current, retired) < 0)
        return errno == ENOENT || fail_errno(error, "cannot remove %s", current);
    return sync_path(folder, error);
}

bool record_erase(const char *id, GError **error) {
    g_autofree char *files = files_path(id);
    g_autofree char *folder = path_of(id, NULL);
    return remove_flat_folder(files, error) && remove_flat_folder(folder, error);
}
