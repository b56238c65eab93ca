#include "daemon/engine/core/manager.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/plan/image.h"
#include "common/plan/proxy.h"
#include "common/spec/net-rule.h"
#include "common/wire/bus-names.h"
#include "common/wire/probe.h"
#include "daemon/engine/core/workspace.h"

Manager manager;

bool manager_load_policy(GError **error) {
    g_clear_error(&manager.policy_error);
    Policy *policy = policy_load(POLICY_FILE, &manager.policy_error);
    if (!policy) {
        g_propagate_error(error, g_error_copy(manager.policy_error));
        return false;
    }
    policy_free(manager.policy);
    manager.policy = policy;
    return true;
}

const Policy *manager_policy(GError **error) {
    if (!manager.policy) {
        g_propagate_error(error, g_error_copy(manager.policy_error));
        error_add_hint(error, "An administrator must fix the file, then: systemctl reload cordond");
    }
    return manager.policy;
}

const Policy *manager_policy_for(uid_t user, GError **error) {
    Policy *policy = manager.policy;
    if (!manager_policy(error))
        return NULL;
    /* Read each time, so that adding a list needs no reload. */
    GHashTable *lists =
        lists_load((const char *[]){own_path(SHIPPED_LISTS_DIR), SYSTEM_LISTS_DIR, NULL}, error);
    if (!lists)
        return NULL;
    g_clear_pointer(&policy->lists, g_hash_table_unref);
    policy->lists = lists;
    g_clear_pointer(&policy->images, g_variant_unref);
    policy->images = images_load(user);
    return policy;
}

void manager_probe(const Spec *spec, const char *id, ResultFunc done, void *data) {
    if (manager.host->probe)
        manager.host->probe(spec_text(spec, KEY_BACKEND), id, done, data);
    else
        done(data, NULL, NULL);
}

Plan *manager_plan(const char *id, const char *name, const Spec *spec, const Account *owner,
                   GVariant *probe, GVariant *environment, GError **error) {
    if (!manager_policy_for(owner->uid, error))
        return NULL;
    g_auto(KeeperProbe) found = keeper_probe_read(probe);
    if (found.error) {
        error_from_variant(error, found.error);
        error_add_context(error, "the back end %s", spec_text(spec, KEY_BACKEND));
        return NULL;
    }
    Policy policy = *manager.policy;
    policy.lacking = probe ? ABILITIES_ALL & ~found.abilities : 0;
    policy.most = (Abilities)found.most;
    policy.reasons = found.reasons;
    if (!environment || (policy.lacking & ABILITY_GATE) ||
        g_strv_contains(ARGV("none", "host"), spec_text(spec, KEY_NETWORK_MODE)))
        return plan_make(id, name, spec, owner, &policy, error);
    g_auto(GStrv) variables = g_variant_dup_bytestring_array(environment, NULL);
    Plan *plan = proxy_from_environment(&policy.network, variables, error)
                     ? plan_make(id, name, spec, owner, &policy, error)
                     : NULL;
    network_policy_clear(&policy.network);
    return plan;
}

GPtrArray *manager_list(uid_t caller) {
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter each;
    Workspace *workspace = NULL;
    g_hash_table_iter_init(&each, manager.workspaces);
    while (g_hash_table_iter_next(&each, NULL, (void **)&workspace))
        if (!workspace_is_removed(workspace) && (caller == 0 || workspace->record->owner == caller))
            g_ptr_array_add(list, workspace);
    return list;
}

typedef struct {
    uid_t owner;
    const char *name;
} Wanted;

static gboolean is_wanted(void *id, void *value, void *data) {
    const Workspace *workspace = value;
    const Wanted *wanted = data;
    return workspace->record->owner == wanted->owner && !workspace_is_removed(workspace) &&
           (!wanted->name || g_str_equal(workspace->record->name, wanted->name));
}

Workspace *manager_find(uid_t owner, const char *name) {
    return g_hash_table_find(manager.workspaces, is_wanted, &(Wanted){owner, name});
}

Workspace *manager_find_by_path(const char *path) {
    const char *id = path_below(path, BUS_WORKSPACES);
    Workspace *workspace = id ? g_hash_table_lookup(manager.workspaces, id) : NULL;
    return workspace && !workspace_is_removed(workspace) ? workspace : NULL;
}

static bool is_owned_by(const Record *record, const char *user) {
    g_autofree char *uid = g_strdup_printf("%u", record->owner);
    return g_str_equal(record->owner_name, user) || g_str_equal(uid, user);
}

static const char *nearest_name(const GPtrArray *list, const char *name) {
    g_autofree const char **names = g_new0(const char *, list->len + 1);
    for (guint i = 0; i < list->len; i++)
        names[i] = ((const Workspace *)list->pdata[i])->record->name;
    return text_nearest(name, names);
}

Workspace *manager_resolve(uid_t caller, const char *name, GError **error) {
    const char *slash = strchr(name, '/');
    /* Every command asks this, and most need no list. */
    Workspace *found = slash || caller == 0 ? NULL : manager_find(caller, name);
    if (found)
        return found;
    g_autofree char *user = slash ? g_strndup(name, slash - name) : NULL;
    g_autoptr(GPtrArray) list = manager_list(user ? 0 : caller);
    FOR_EACH (Workspace, workspace, list) {
        const Record *record = workspace->record;
        if (!g_str_equal(record->name, slash ? slash + 1 : name) ||
            (user && !is_owned_by(record, user)))
            continue;
        if (found) {
            error_set(error, ERROR_INVALID_ARGUMENT, "several users have a workspace '%s'", name);
            error_add_hint(error, "Name its owner too, as in %s/%s.", record->owner_name,
                           record->name);
            return NULL;
        }
        found = workspace;
    }
    if (!found) {
        error_set(error, ERROR_NOT_FOUND, "there is no workspace '%s'", name);
        const char *nearest = user ? NULL : nearest_name(list, name);
        if (nearest)
            error_add_hint(error, "Did you mean '%s'? cordon ls lists yours.", nearest);
        else
            error_add_hint(error, "cordon ls lists yours.");
    }
    return found;
}

bool manager_check_room(const Plan *plan, GError **error) {
    g_autoptr(GPtrArray) owned = manager_list(plan->owner->uid);
    g_autofree char *image = image_path(plan->image_owner, plan->image, NULL);
    if (manager_find(plan->owner->uid, plan->name))
        return fail_name_taken(plan->name, error);
    if (plan_has_image(plan) && !manager.policy->is_users_own && access(image, F_OK) < 0)
        return fail(error, ERROR_NOT_FOUND, "the image %s has been removed", plan->image);
    if (owned->len >= manager.policy->user_workspaces)
        return fail(error, ERROR_LIMIT_EXCEEDED,
                    "%s already has %u workspaces, the ceiling for a user", plan->owner->name,
                    owned->len) ||
               hint(error,
                    "Remove one, or ask an administrator to raise ceilings in " POLICY_FILE ".");
    return true;
}

void print_failure(void *data, const GError *error) {
    if (error)
        message_print(error->message);
}
