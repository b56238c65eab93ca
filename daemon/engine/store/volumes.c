#include "daemon/engine/store/volumes.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/variant.h"
#include "common/spec/spec-entry.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/core/job.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/quota.h"
#include "daemon/engine/core/workspace.h"
#include "daemon/system/helper.h"
#include "daemon/system/units.h"

/* No volume's name starts with a dot. */
#define REMOVED_PREFIX ".removed-"

enum { VOLUMES_MAX = 1024 };

static bool read_owner(sd_bus_message *message, uid_t *owner, GError **error) {
    static const Key allowed[] = {{.name = "owner", .kind = KIND_COUNT, .maximum = G_MAXUINT32 - 1},
                                  {0}};
    g_autoptr(GVariant) options = options_read(message, allowed, error);
    if (!options)
        return false;
    *owner =
        dict_number(options, "owner") > 0 ? (uid_t)dict_number(options, "owner") : manager.caller;
    if (*owner == 0)
        return fail(error, ERROR_REFUSED, "root owns no volume") ||
               hint(error, "Give the option owner.");
    return *owner == manager.caller || manager.caller == 0 ||
           fail(error, ERROR_NOT_AUTHORIZED, "only root can reach another user's volumes");
}

static bool read_volume(sd_bus_message *message, const char **name, uid_t *owner, GError **error) {
    return succeeded(sd_bus_message_read(message, "s", name), "read the name", error) &&
           name_check("volume", *name, error) && read_owner(message, owner, error);
}

static GPtrArray *entries_of(uid_t owner, bool removed) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *top = volume_path(owner, "");
    g_autoptr(GDir) folder = g_dir_open(top, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));)
        if (removed ? g_str_has_prefix(name, REMOVED_PREFIX) : name_check("volume", name, NULL))
            g_ptr_array_add(names, g_strdup(name));
    return names;
}

/* By its settings, or by those that it is still running with. */
static bool uses(const Workspace *workspace, const char *name) {
    const Spec *spec = workspace->record->spec;
    g_autofree char *path = volume_path(workspace->record->owner, name);
    FOR_EACH (GVariant, entry, spec->values[KEY_VOLUMES])
        if (g_str_equal(spec_entry(entry).source, name))
            return true;
    const GPtrArray *mounts = workspace->plan ? workspace->plan->mounts : NULL;
    FOR_EACH (PlanMount, mount, mounts)
        if (g_str_equal(mount->source, path))
            return true;
    return g_strcmp0(spec_text(spec, KEY_KEPT_HOME), name) == 0;
}

static GStrv users_of(uid_t owner, const char *name) {
    g_autoptr(GPtrArray) owned = manager_list(owner);
    g_autoptr(GStrvBuilder) users = g_strv_builder_new();
    FOR_EACH (Workspace, workspace, owned)
        if (uses(workspace, name))
            g_strv_builder_add(users, workspace->record->name);
    return g_strv_builder_end(users);
}

typedef struct {
    Call *call;
    uid_t owner;
} Listing;

static void on_measured(void *data, GVariant *sizes, const GError *ignored) {
    g_autofree Listing *listing = data;
    g_autoptr(GPtrArray) names = entries_of(listing->owner, false);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH (char, name, names) {
        g_auto(GStrv) users = users_of(listing->owner, name);
        guint64 size = 0;
        GVariantBuilder row = DICT_BUILDER;
        dict_add(&row, "name", "s", name);
        if (sizes && g_variant_lookup(sizes, name, "t", &size))
            dict_add(&row, "size", "t", size);
        dict_add(&row, "workspaces", "^as", users);
        g_variant_builder_add(&rows, "a{sv}", &row);
    }
    call_return(listing->call, g_variant_new("(aa{sv})", &rows));
}

int method_list_volumes(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    Listing listing = {0};
    if (!read_owner(message, &listing.owner, &error) ||
        !(listing.call = call_hold(message, &error)))
        return message_fail(message, error);
    helper_measure_volumes(manager.caller, listing.owner, on_measured,
                           g_memdup2(&listing, sizeof listing));
    return 1;
}

/* It is root's until a keeper first mounts it. */
static bool create(uid_t owner, const char *name, GError **error) {
    g_autofree char *top = volume_path(owner, "");
    g_autofree char *path = volume_path(owner, name);
    g_autoptr(GPtrArray) names = entries_of(owner, false);
    if (names->len >= VOLUMES_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "there are already %d volumes; remove one",
                    VOLUMES_MAX);
    if (g_mkdir_with_parents(top, 0700) == 0 && chmod(top, 0755) == 0 && mkdir(path, 0700) == 0)
        return true;
    return errno == EEXIST ? fail(error, ERROR_EXISTS, "a volume '%s' already exists", name)
                           : fail_errno(error, "cannot make %s", path);
}

int method_create_volume(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *name = NULL;
    uid_t owner = 0;
    return read_volume(message, &name, &owner, &error) && create(owner, name, &error)
               ? message_return(message, NULL)
               : message_fail(message, error);
}

static bool set_aside(uid_t owner, const char *path) {
    g_autofree char *id = id_new();
    g_autofree char *name = g_strconcat(REMOVED_PREFIX, id, NULL);
    g_autofree char *aside = volume_path(owner, name);
    return rename(path, aside) == 0;
}

/* Its name is free from here on, whatever becomes of its files. */
static bool retire(uid_t owner, const char *name, GError **error) {
    g_auto(GStrv) users = users_of(owner, name);
    g_autofree char *joined = g_strjoinv(", ", users);
    g_autofree char *path = volume_path(owner, name);
    g_autofree char *git = volume_companion_path(owner, name, "git");
    g_autofree char *ledger = volume_companion_path(owner, name, "ledger");
    if (users[0])
        return fail(error, ERROR_REFUSED, "the volume '%s' is in use by %s", name, joined) ||
               hint(error,
                    "Remove those workspaces, or take it out of their settings and restart them.");
    if (!set_aside(owner, path))
        return errno == ENOENT ? fail(error, ERROR_NOT_FOUND, "there is no volume '%s'", name) ||
                                     hint(error, "cordon volume ls lists yours.")
                               : fail_errno(error, "cannot remove %s", path);
    set_aside(owner, git);
    set_aside(owner, ledger);
    g_autofree char *filled = volume_companion_path(owner, name, "filled");
    unlink(filled);
    return true;
}

typedef struct {
    Job *job;
    GPtrArray *names; /* also those that an earlier removal left */
    bool tried;       /* the last of them */
    GError *error;
} Removal;

/* A removal is answered at once, and runs outside its owner's limits. */
static Quota removals = {.limit = 16};
static Limiter deletions = {.running.limit = 1, .total_limit = G_MAXUINT};

/* The unit's result does not matter: what is left shows when the folder is removed. */
static void delete_next(void *data, const GError *ignored) {
    Removal *removal = data;
    uid_t owner = removal->job->owner;
    g_autofree char *top = volume_path(owner, "");
    for (GPtrArray *names = removal->names; names->len > 0;
         g_ptr_array_remove_index(names, names->len - 1)) {
        const char *name = names->pdata[names->len - 1];
        g_autofree char *path = volume_path(owner, name);
        bool gone = rmdir(path) == 0 || errno == ENOENT;
        removal->tried = !gone && !removal->tried;
        if (removal->tried) {
            top[strlen(top) - 1] = '\0';
            units_delete_files(top, name, owner, delete_next, removal);
            return;
        }
        if (!gone && !removal->error) {
            error_set_errno(&removal->error, "cannot delete all of %s", path);
            error_add_hint(&removal->error, "An administrator can unmount or delete what is left.");
        }
    }
    job_finish(removal->job, removal->error);
    g_clear_error(&removal->error);
    g_ptr_array_unref(removal->names);
    g_free(removal);
    quota_give_back(&removals, owner);
    limiter_leave(&deletions, owner);
}

static void begin_deleting(void *job) {
    delete_next(g_memdup2(&(Removal){job, entries_of(((Job *)job)->owner, true)}, sizeof(Removal)),
                NULL);
}

int method_remove_volume(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *name = NULL;
    uid_t owner = 0;
    if (read_volume(message, &name, &owner, &error) &&
        quota_taken(&removals, owner) >= removals.limit)
        error_set(&error, ERROR_LIMIT_EXCEEDED,
                  "%u volumes are still being removed; try again later", removals.limit);
    if (error || !retire(owner, name, &error))
        return message_fail(message, error);
    quota_take(&removals, owner);
    Job *job = job_new(owner, "remove");
    GVariant *reply = g_variant_new("(o)", job->path);
    limiter_enter(&deletions, owner, begin_deleting, job);
    return message_return(message, reply);
}
