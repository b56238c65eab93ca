/* The user namespaces that a workspace needs. */

#include <sys/fsuid.h>

#include "common/base/error.h"
#include "common/confine/tree.h"
#include "common/confine/user-namespace.h"
#include "daemon/keeper/keeper.h"

bool id_maps_make(Keeper *keeper, GError **error) {
    const Plan *plan = keeper->plan;
    IdMaps *maps = &keeper->maps;
    bool has_image = plan_has_image(plan);
    *maps = (IdMaps){-1, -1, -1, -1};
    return (!account_is_for_roots_projects(plan->owner) ||
            user_namespace_make(MAP_ROOT_AS_OWNER, plan->owner, &maps->root, error)) &&
           (!has_image || user_namespace_make(MAP_IMAGE, plan->owner, &maps->image, error)) &&
           (!plan->sudo ||
            user_namespace_make(MAP_WITHOUT_IMAGE, NULL, &maps->without_image, error)) &&
           (!plan->review || user_namespace_make(MAP_OWN_FILES, plan->owner, &maps->review, error));
}

/* The kernel lets no process look into one in another user namespace, even one with its own uid. */
bool id_map_make_agents(Keeper *keeper, GError **error) {
    return user_namespace_make(plan_has_image(keeper->plan) ? MAP_IMAGE : MAP_ALL,
                               keeper->plan->owner, &keeper->sandbox[SANDBOX_AGENT_USER], error);
}

bool id_map_try(const Keeper *keeper, const char *folder, GError **error) {
    /* Any mapping will do, since the copy is never attached. */
    visit_begin(keeper);
    if (keeper->maps.root >= 0)
        setfsuid(0);
    auto_fd tree = tree_from_host(folder, TREE_READ_ONLY, -1, error);
    visit_end(keeper);
    return (tree >= 0 && tree_map_ids(tree, keeper->sandbox[SANDBOX_AGENT_USER], error)) ||
           context(error, "%s", folder);
}
