/* Planning checks a source by its path. But a bind mount on the host can show a forbidden place
 * under another path, and a source brings its submounts along, so the finished view is checked
 * again by what each mount really is: a file system, and a folder in it. */
#include "common/base/error.h"
#include "common/base/path.h"
#include "common/plan/forbidden.h"
#include "daemon/keeper/native/view-builder.h"

static const char *const kernel_file_systems[] = {
    "proc", "sysfs",   "cgroup",  "cgroup2",    "devtmpfs", "devpts", "mqueue",
    "bpf",  "debugfs", "tracefs", "securityfs", "nsfs",     NULL,
};

/* The planned mount that `entry` is, or came with. */
static const PlanMount *origin_of(const Builder *builder, GHashTable *parents,
                                  const MountEntry *entry) {
    void *id = GINT_TO_POINTER(entry->id);
    for (guint steps = g_hash_table_size(parents); steps > 0; steps--) {
        const PlanMount *mount = g_hash_table_lookup(builder->by_mount_id, id);
        if (mount)
            return mount;
        if (!g_hash_table_lookup_extended(parents, id, NULL, &id))
            break;
    }
    return NULL;
}

static bool is_masked(const Builder *builder, const char *inside) {
    const PlanMount *showing = plan_mount_showing(builder->plan, builder->view, inside);
    return showing && plan_mount_is_mask(showing);
}

/* A forbidden place, as its file system knows it. */
typedef struct {
    Forbidden forbidden;
    dev_t device;
    char *path;
} Place;

static void place_clear(void *place) {
    g_free(((Place *)place)->path);
}

static GArray *find_places(const Account *owner, GPtrArray *host) {
    g_autoptr(GArray) forbidden = forbidden_places(owner);
    GArray *places = g_array_new(false, false, sizeof(Place));
    g_array_set_clear_func(places, place_clear);
    for (guint i = 0; i < forbidden->len; i++) {
        Place place = {g_array_index(forbidden, Forbidden, i)};
        const MountEntry *holder = NULL;
        FOR_EACH (MountEntry, candidate, host)
            if (path_is_within(place.forbidden.path, candidate->point) &&
                (!holder || path_is_within(candidate->point, holder->point)))
                holder = candidate;
        if (!holder)
            continue;
        place.device = holder->device;
        place.path = path_rebase(place.forbidden.path, holder->point, holder->root);
        g_array_append_val(places, place);
    }
    return places;
}

static bool check_place(const Builder *builder, const Place *place, const MountEntry *entry,
                        bool read_only, GError **error) {
    if (place->device != entry->device)
        return true;
    g_autofree char *inside = path_rebase(place->path, entry->root, entry->point);
    return (inside && is_masked(builder, inside)) ||
           forbidden_check(&place->forbidden, place->path, entry->root, read_only, error);
}

static bool check_entry(const Builder *builder, GArray *places, const MountEntry *entry,
                        bool read_only, GError **error) {
    /* A user's keeper has its own mounts in the engine's folder, and they come along. */
    if (is_masked(builder, entry->point))
        return true;
    if (g_strv_contains(kernel_file_systems, entry->type))
        return fail(error, ERROR_REFUSED, "it would bring the host's %s along, at %s", entry->type,
                    entry->point) ||
               hint(error, "Unmount that on the host, or mount a narrower folder.");
    for (guint i = 0; i < places->len; i++)
        if (!check_place(builder, &g_array_index(places, Place, i), entry, read_only, error))
            return false;
    return true;
}

bool view_check(const Builder *builder, GPtrArray *host, GError **error) {
    g_autoptr(GPtrArray) entries = mount_table_read(builder->views->proc, error);
    if (!entries)
        return false;
    g_autoptr(GArray) places = find_places(builder->plan->owner, host);
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    FOR_EACH (MountEntry, entry, entries)
        g_hash_table_insert(parents, GINT_TO_POINTER(entry->id), GINT_TO_POINTER(entry->parent));
    FOR_EACH (MountEntry, entry, entries) {
        const PlanMount *mount = origin_of(builder, parents, entry);
        if (mount && (mount->kind == MOUNT_HOST || plan_mount_is_carried(mount)) &&
            !check_entry(builder, places, entry, mount->read_only || mount->kind == MOUNT_LAYER,
                         error))
            return context(error, "cannot mount %s", mount->source);
    }
    return true;
}
