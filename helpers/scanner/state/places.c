/* What the workspace's mounts make of a path. The answers come from the plan, not from the disk. */

#include "helpers/scanner/state/places.h"

#include <fcntl.h>

#include "common/base/path.h"
#include "common/plan/boundary.h"
#include "common/plan/plan.h"
#include "helpers/scanner/state/link-targets.h"

typedef struct {
    const char *source, *destination;
    bool is_hosts, is_shared, is_pin;
    Access access;
} Place;

/* Of Place, parents first. */
static const GPtrArray *places(void) {
    static GPtrArray *list;
    if (list)
        return list;
    list = g_ptr_array_new();
    g_autoptr(GPtrArray) mounts = boundary_mounts(scan.boundary.whole);
    FOR_EACH (BoundaryMount, mount, mounts) {
        bool is_reviewed =
            scan.boundary.review && g_str_equal(mount->setting, keys[KEY_MOUNT_AT].name);
        Place place = {g_intern_string(mount->source),
                       g_intern_string(mount->destination),
                       g_str_equal(mount->kind, mount_kind_names[MOUNT_HOST]),
                       mount->agent,
                       g_str_equal(mount->kind, mount_kind_names[MOUNT_PIN]),
                       mount->read_only ? ACCESS_READ
                       : is_reviewed    ? ACCESS_REVIEWED
                                        : ACCESS_WRITE};
        if (mount->owner)
            g_ptr_array_add(list, g_memdup2(&place, sizeof place));
    }
    return list;
}

static const Place *place_showing(const char *inside) {
    const Place *showing = NULL;
    FOR_EACH (Place, place, places())
        if (!place->is_pin && path_is_within(inside, place->destination))
            showing = place;
    return showing;
}

Access place_access(const char *path) {
    Access most = ACCESS_READ;
    FOR_EACH (Place, place, places()) {
        g_autofree char *inside = place->is_hosts && !g_str_equal(path, place->source)
                                      ? path_rebase(path, place->source, place->destination)
                                      : NULL;
        if (inside && place_showing(inside) == place)
            most = MAX(most, place->access);
    }
    return most;
}

char *place_on_host(const char *inside, Access *access) {
    const Place *place = place_showing(inside);
    if (!place || !place->is_hosts)
        return NULL;
    *access = place->is_shared ? place->access : ACCESS_READ;
    return path_rebase(inside, place->destination, place->source);
}

bool place_holds_mount(const char *path) {
    FOR_EACH (Place, around, places()) {
        g_autofree char *inside =
            around->is_hosts ? path_rebase(path, around->source, around->destination) : NULL;
        FOR_EACH (Place, place, places())
            if (inside && path_is_within(place->destination, inside))
                return true;
        if (around->is_hosts && path_is_within(around->source, path))
            return true;
    }
    return false;
}

bool places_nest_read_only(void) {
    FOR_EACH (Place, place, places()) {
        g_autofree char *parent = g_path_get_dirname(place->destination);
        const Place *around = place_showing(parent);
        if (place->access == ACCESS_READ && around && around->is_hosts)
            return true;
    }
    return false;
}

bool folder_has_entry(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool has_git_part(const char *path) {
    return strstr(path, "/.git/") || g_str_has_suffix(path, "/.git");
}

bool place_root_is_repository(const char *root) {
    if (has_git_part(root))
        return true;
    g_autofree char *inside = boundary_path_inside(scan.boundary.whole, root);
    return g_strcmp0(inside, scan.boundary.workdir) != 0 &&
           (g_str_has_suffix(root, ".git") || g_str_has_suffix(root, "/.bare") ||
            (folder_has_entry(root, "objects") && folder_has_entry(root, "HEAD")));
}

bool place_is_in_repository(const char *path) {
    static GPtrArray *repositories;
    if (!repositories) {
        repositories = g_ptr_array_new_null_terminated(1, NULL, true);
        for (char **root = scan.rules->roots; *root; root++)
            if (place_root_is_repository(*root))
                g_ptr_array_add(repositories, *root);
    }
    return has_git_part(path) || path_is_below_any(path, (char **)repositories->pdata);
}

bool place_is_hidden(const char *path, bool is_folder) {
    return file_rules_find(scan.rules, scan.rules->hiding, path, is_folder) ||
           links_rule_for(path, COVER_HIDE);
}
