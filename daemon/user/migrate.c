#include "daemon/user/migrate.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/plan/setup-steps.h"
#include "common/spec/edition.h"
#include "daemon/engine/core/workspace.h"
#include "daemon/user/released.h"

enum { RELEASED_VERSION = 1 };

#define RELEASED_RECORD_FIELDS(F)                                                                  \
    F(UINT32, version, "version")                                                                  \
    F(VALUE, spec, "spec", "a{sv}")                                                                \
    F(TEXT, id, "id")                                                                              \
    F(TEXT, setup, "setup")                                                                        \
    F(TEXT, setup_error, "setup-error")                                                            \
    F(TEXTS, installed, "installed") /* initializers' digests */                                   \
    F(INT32, holder, "holder")       /* a throwaway's pid */                                       \
    F(TEXTS, shortfalls, "shortfalls")                                                             \
    F(UINT32, abilities, "abilities")
DICT_TYPE(ReleasedRecord, released_record, RELEASED_RECORD_FIELDS)

/* Nobody is being served yet, so this may wait for the disk. */
static bool sync_folder(const char *path, GError **error) {
    auto_fd folder = open(path, O_DIRECTORY | O_CLOEXEC);
    return (folder >= 0 && fsync(folder) == 0) || fail_errno(error, "cannot write %s", path);
}

static GPtrArray *list_folder(const char *path) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));)
        g_ptr_array_add(names, g_strdup(name));
    return names;
}

/* The name is taken only if the older program was used again after a first move. */
static char *find_free_name(const char *wanted, bool (*is_taken)(const char *name)) {
    char *name = g_strdup(wanted);
    for (unsigned number = 2; is_taken(name); number++) {
        g_free(name);
        name = g_strdup_printf("%.50s-%u", wanted, number);
    }
    return name;
}

/* Workspaces */

static bool is_workspaces_name(const char *name) {
    g_autoptr(GPtrArray) ids = list_folder(WORKSPACES_DIR);
    FOR_EACH (char, id, ids) {
        bool removed = false;
        g_autoptr(Record) record = id_is_valid(id) ? record_load(id, &removed, NULL) : NULL;
        if (record && !removed && g_str_equal(record->name, name))
            return true;
    }
    return false;
}

/* It only says what is shown until the next start, so one that is lost is made again. */
static Plan *load_plan(const char *folder, const char *id, const Spec *spec, GError **error) {
    g_autofree char *path = g_build_filename(folder, "plan", NULL);
    Plan *plan = plan_load(path, NULL);
    g_autoptr(Account) owner = plan ? NULL : account_of(getuid(), error);
    if (!owner)
        return plan;
    account_resolve_paths(owner, ARGV("/"));
    return manager_plan(id, "released", spec, owner, NULL, NULL, error);
}

static GVariant *list_installed(const Plan *plan, const char *const *digests) {
    GVariantBuilder states = DICT_BUILDER;
    FOR_EACH (PlanInitializer, each, plan->initializers) {
        g_autofree char *digest = initializer_digest(each->install, each->check);
        if (g_strv_contains(digests, digest))
            dict_add(&states, each->name, "(ss)", "done", digest);
    }
    return g_variant_ref_sink(g_variant_builder_end(&states));
}

static Record *convert(const char *folder, const ReleasedRecord *old, GError **error) {
    g_autoptr(Spec) spec = spec_from_variant(old->spec, error);
    if (!spec)
        return NULL;
    edition_load(spec, old->whole);
    /* For want of a gate it had no network, and an upgrade must not give it one. */
    if (!spec_has(spec, KEY_NETWORK_MODE) && (old->abilities & ABILITY_NO_NETWORK))
        spec_set_text(spec, KEY_NETWORK_MODE, "none", NULL);
    g_autoptr(Plan) plan = load_plan(folder, old->id, spec, error);
    if (!plan)
        return NULL;
    g_autofree char *name = g_path_get_basename(folder);
    g_free(plan->name);
    plan->name = find_free_name(name, is_workspaces_name);
    plan->abilities = old->abilities;
    g_strfreev(plan->shortfalls);
    plan->shortfalls = g_strdupv((char **)old->shortfalls);

    Record *record = record_new(plan, g_steal_pointer(&spec));
    for (SetupState state = 0; state < SETUP_STATE_COUNT; state++)
        if (g_str_equal(setup_state_names[state], old->setup))
            record->setup = state;
    g_free(record->setup_error);
    record->setup_error = g_strdup(old->setup_error);
    g_variant_unref(record->initializers);
    record->initializers = list_installed(plan, old->installed);
    record->holder = old->holder ? g_strdup("gone") : NULL;
    return record;
}

/* The folder of files carries the new record, so one rename moves the workspace. */
static bool move_files(const char *folder, const ReleasedRecord *old, GError **error) {
    g_autofree char *from = g_build_filename(folder, "files", NULL);
    g_autofree char *carried = g_build_filename(from, "record", NULL);
    g_autofree char *to = files_path(old->id);
    g_autofree char *parent = g_path_get_dirname(to);
    if (access(to, F_OK) == 0)
        return true;
    g_autoptr(Record) record = convert(folder, old, error);
    mkdir(from, 0755);
    return record && variant_save(carried, record_to_variant(record), true, error) &&
           ((g_mkdir_with_parents(parent, 0700) == 0 && rename(from, to) == 0) ||
            fail_errno(error, "cannot move %s to %s", from, to)) &&
           sync_folder(parent, error) && sync_folder(WORKSPACES_DIR, error);
}

/* The older program would make an empty home for its next command. It refuses a link. */
static void leave_link(const char *place, const char *target) {
    if (symlink(target, place) < 0 && errno != EEXIST)
        warning_print("cannot link %s: %s", place, g_strerror(errno));
}

static void note_still_running(const char *folder, const char *id) {
    g_autofree char *old_files = g_build_filename(folder, "files", NULL);
    g_autofree char *files = files_path(id);
    leave_link(old_files, files);
    workspace_store_failure(id, "an older Cordon started it, and may still be running it\n"
                                "cordon start takes it over, and cordon stop ends it.");
}

/* One that the older program is setting up, or holding for a `cordon run` is still that
 * program's to change. */
static bool is_in_use(const char *folder, const ReleasedRecord *old) {
    return released_pipe_is_held(folder, "setup") || (old->holder > 0 && kill(old->holder, 0) == 0);
}

static bool move_workspace(const char *folder, GError **error) {
    g_autofree char *record = g_build_filename(folder, "record", NULL);
    g_autofree char *moved = g_build_filename(folder, MOVED_RECORD, NULL);
    auto_fd lock = open(folder, O_DIRECTORY | O_CLOEXEC);
    bool is_locked = flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    bool is_moved = access(record, F_OK) < 0;
    if (is_moved && access(moved, F_OK) < 0)
        return true;
    g_autoptr(GVariant) stored =
        variant_load(is_moved ? moved : record, G_VARIANT_TYPE_VARDICT, error);
    if (!stored)
        return false;
    g_auto(ReleasedRecord) old = released_record_read(stored);
    if (!old.spec || old.version != RELEASED_VERSION || !id_is_valid(old.id))
        return fail(error, ERROR_NOT_SUPPORTED, "its record is damaged");
    const char *backend = dict_string(old.spec, keys[KEY_BACKEND].name);
    if (!is_moved) {
        if (is_locked || is_in_use(folder, &old))
            return fail(error, ERROR_FAILED, "an older Cordon is still working on it");
        if (!move_files(folder, &old, error))
            return false;
        if (released_is_running(folder, backend))
            note_still_running(folder, old.id);
        if (rename(record, moved) < 0)
            return fail_errno(error, "cannot rename %s", record);
    }
    released_adopt(folder, old.id, backend);
    return true;
}

/* Volumes, among which are the homes that `cordon run` keeps */

static bool is_volumes_name(const char *name) {
    g_autofree char *path = volume_path(getuid(), name);
    return access(path, F_OK) == 0;
}

static bool move_volumes(const char *from, GError **error) {
    g_autofree char *to = volume_path(getuid(), "");
    g_autoptr(GPtrArray) names = list_folder(from);
    if (names->len > 0 && g_mkdir_with_parents(to, 0700) < 0)
        return fail_errno(error, "cannot make %s", to);
    FOR_EACH (char, name, names) {
        g_autofree char *free_name = find_free_name(name, is_volumes_name);
        g_autofree char *old = g_build_filename(from, name, NULL);
        g_autofree char *new = volume_path(getuid(), free_name);
        if (rename(old, new) < 0)
            return fail_errno(error, "cannot move %s to %s", old, new);
    }
    rmdir(from);
    return names->len == 0 || sync_folder(to, error);
}

static void report(GError *failure, const char *path) {
    g_autoptr(GError) error = failure;
    error_add_context(&error, "leaving %s as it is", path);
    message_print(error->message);
}

void migrate_released_state(void) {
    const char *workspaces = released_path("workspaces");
    const char *volumes = released_path("volumes");
    g_autofree char *own_volumes = g_strdup_printf("%s/%u", volumes, getuid());
    g_autofree char *link = g_file_read_link(volumes, NULL);
    bool is_linked = g_strcmp0(link, VOLUMES_DIR) == 0;
    bool had_volumes = !is_linked && access(own_volumes, F_OK) == 0;
    GError *error = NULL;
    /* Without its volumes, a workspace would open with empty ones. */
    if (had_volumes && !move_volumes(own_volumes, &error)) {
        report(error, workspaces);
        return;
    }
    g_autoptr(GPtrArray) names = list_folder(workspaces);
    FOR_EACH (char, name, names) {
        g_autofree char *folder = g_build_filename(workspaces, name, NULL);
        if (name_check("workspace", name, NULL) && !move_workspace(folder, &error))
            report(g_steal_pointer(&error), folder);
    }
    bool is_all_gone = rmdir(workspaces) == 0 || errno == ENOENT;
    if (had_volumes && rmdir(volumes) == 0 && !is_all_gone)
        leave_link(volumes, VOLUMES_DIR);
    if (is_linked && is_all_gone)
        unlink(volumes);
}
