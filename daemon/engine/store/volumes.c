#include "daemon/engine/store/volumes.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/plan/kept-home.h"
#include "common/spec/spec-entry.h"
#include "daemon/engine/core/folder.h"
#include "daemon/engine/core/job.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/core/quota.h"
#include "daemon/engine/core/workspace.h"

/* No volume's name starts with a dot. */
#define REMOVED_PREFIX ".removed-"

enum { VOLUMES_MAX = 1024 };

static GPtrArray *entries_of(uid_t owner, bool removed, GError **error) {
    g_autofree char *top = volume_path(owner, "");
    GPtrArray *names = folder_list(top, error);
    for (guint i = names ? names->len : 0; i-- > 0;)
        if (removed ? !g_str_has_prefix(names->pdata[i], REMOVED_PREFIX)
                    : !name_check("volume", names->pdata[i], NULL))
            g_ptr_array_remove_index(names, i);
    return names;
}

GPtrArray *volume_names(uid_t owner, GError **error) {
    return entries_of(owner, false, error);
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

GStrv volume_users(uid_t owner, const char *name) {
    g_autoptr(GPtrArray) owned = manager_list(owner);
    g_autoptr(GStrvBuilder) users = g_strv_builder_new();
    FOR_EACH (Workspace, workspace, owned)
        if (uses(workspace, name))
            g_strv_builder_add(users, workspace->record->name);
    return g_strv_builder_end(users);
}

/* It is root's until a keeper first mounts it. */
bool volume_create(uid_t owner, const char *name, GError **error) {
    g_autofree char *top = volume_path(owner, "");
    g_autofree char *path = volume_path(owner, name);
    g_autoptr(GPtrArray) names = volume_names(owner, error);
    if (!names)
        return false;
    if (names->len >= VOLUMES_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "there are already %d volumes; remove one",
                    VOLUMES_MAX);
    if (g_mkdir_with_parents(top, 0700) == 0 && chmod(top, 0755) == 0 && mkdir(path, 0700) == 0)
        return true;
    return errno == EEXIST ? fail(error, ERROR_EXISTS, "a volume '%s' already exists", name)
                           : fail_errno(error, "cannot make %s", path);
}

static bool set_aside(uid_t owner, const char *path) {
    g_autofree char *id = id_new();
    g_autofree char *name = g_strconcat(REMOVED_PREFIX, id, NULL);
    g_autofree char *aside = volume_path(owner, name);
    return rename(path, aside) == 0;
}

static void set_aside_companions(uid_t owner, const char *name, const char *kind) {
    g_autofree char *own = volume_companion_path(owner, name, kind);
    g_autofree char *pattern = g_strconcat(own, WORKTREE_MARK "*", NULL);
    glob_t of_worktrees = {0};
    glob(pattern, GLOB_NOSORT, NULL, &of_worktrees);
    for (size_t i = 0; i < of_worktrees.gl_pathc; i++)
        set_aside(owner, of_worktrees.gl_pathv[i]);
    globfree(&of_worktrees);
    set_aside(owner, own);
}

/* Its name is free from here on, whatever becomes of its files. */
static bool retire(uid_t owner, const char *name, GError **error) {
    g_auto(GStrv) users = volume_users(owner, name);
    g_autofree char *joined = g_strjoinv(", ", users);
    g_autofree char *path = volume_path(owner, name);
    if (users[0])
        return fail_volume_in_use(name, joined, error);
    if (!set_aside(owner, path))
        return errno == ENOENT ? fail(error, ERROR_NOT_FOUND, "there is no volume '%s'", name) ||
                                     hint(error, "cordon volume ls lists yours.")
                               : fail_errno(error, "cannot remove %s", path);
    set_aside_companions(owner, name, "git");
    set_aside_companions(owner, name, "ledger");
    g_autofree char *filled = volume_companion_path(owner, name, "filled");
    unlink(filled);
    g_autofree char *quota = volume_companion_path(owner, name, "quota");
    rmdir(quota);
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
    for (GPtrArray *names = removal->names; names && names->len > 0;
         g_ptr_array_remove_index(names, names->len - 1)) {
        const char *name = names->pdata[names->len - 1];
        g_autofree char *path = volume_path(owner, name);
        bool gone = rmdir(path) == 0 || errno == ENOENT;
        removal->tried = !gone && !removal->tried;
        if (removal->tried) {
            top[strlen(top) - 1] = '\0';
            manager.host->delete_files(top, name, owner, delete_next, removal);
            return;
        }
        if (!gone && !removal->error) {
            error_set_errno(&removal->error, "cannot delete all of %s", path);
            error_add_hint(&removal->error, "An administrator can unmount or delete what is left.");
        }
    }
    job_finish(removal->job, removal->error);
    g_clear_error(&removal->error);
    g_clear_pointer(&removal->names, g_ptr_array_unref);
    g_free(removal);
    quota_give_back(&removals, owner);
    limiter_leave(&deletions, owner);
}

static void begin_deleting(void *job) {
    Removal removal = {job};
    removal.names = entries_of(removal.job->owner, true, &removal.error);
    delete_next(g_memdup2(&removal, sizeof removal), NULL);
}

static Job *delete_removed(uid_t owner) {
    quota_take(&removals, owner);
    Job *job = job_new(owner, "remove");
    limiter_enter(&deletions, owner, begin_deleting, job);
    return job;
}

static void resume_deleting(uid_t owner) {
    g_autoptr(GPtrArray) names = entries_of(owner, true, NULL);
    if (names && names->len > 0)
        delete_removed(owner);
}

void volumes_clear_leftovers(void) {
    folder_visit_owners(VOLUMES_DIR, resume_deleting);
}

Job *volume_remove(uid_t owner, const char *name, GError **error) {
    if (quota_taken(&removals, owner) >= removals.limit) {
        error_set(error, ERROR_LIMIT_EXCEEDED,
                  "%u volumes are still being removed; try again later", removals.limit);
        return NULL;
    }
    return retire(owner, name, error) ? delete_removed(owner) : NULL;
}
