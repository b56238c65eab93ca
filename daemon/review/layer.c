/* The overlay's own marks, and taking changes out of it while it is not mounted. Each step leaves a
 * layer that is sound, so that an interruption loses nothing. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "common/error.h"
#include "daemon/review/review.h"

#define OPAQUE "user.overlay.opaque"

bool layer_is_whiteout(const struct stat *status) {
    return S_ISCHR(status->st_mode) && status->st_rdev == 0;
}

static int open_folder(const char *path) {
    return open_below(review.upper, *path ? path : ".", O_RDONLY | O_DIRECTORY);
}

bool layer_is_opaque(const char *path) {
    char value = 0;
    auto_fd folder = open_folder(path);
    return *path && fgetxattr(folder, OPAQUE, &value, 1) == 1 && value == 'y';
}

bool layer_has_origin(const char *path) {
    auto_fd file = open_file(review.upper, path);
    return fgetxattr(file, "user.overlay.origin", NULL, 0) >= 0;
}

static guint64 nanoseconds(struct timespec time) {
    return (guint64)time.tv_sec * 1000000000 + time.tv_nsec;
}

static guint64 time_of(const char *path) {
    static GHashTable *earlier;
    static guint64 since;
    if (!earlier) {
        earlier = g_hash_table_new(g_str_hash, g_str_equal);
        since = nanoseconds(examine(AT_FDCWD, "since").st_mtim);
        auto_fd file = open_file(AT_FDCWD, "earlier");
        g_autoptr(GVariant) list =
            file < 0 ? NULL : variant_from_file(file, G_VARIANT_TYPE("a(ayt)"));
        for (size_t i = 0; list && i < g_variant_n_children(list); i++) {
            char *name = NULL;
            guint64 *time = g_new(guint64, 1);
            g_variant_get_child(list, i, "(^ayt)", &name, time);
            g_hash_table_insert(earlier, name, time);
        }
    }
    const guint64 *own = g_hash_table_lookup(earlier, path);
    return own ? *own : since;
}

bool layer_is_outdated(const char *path, const struct stat *hosts) {
    return nanoseconds(hosts->st_ctim) > time_of(path);
}

/* What changes from now on is compared with the project as it is now. */
static bool save_times(GError **error) {
    GVariantBuilder builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayt)"));
    FOR_EACH (Change, change, review.changes)
        if (!change->is_settled)
            g_variant_builder_add(&builder, "(^ayt)", change->path, time_of(change->path));
    g_autoptr(GVariant) list = g_variant_ref_sink(g_variant_builder_end(&builder));
    return g_file_set_contents("earlier", g_variant_get_size(list) ? g_variant_get_data(list) : "",
                               (gssize)g_variant_get_size(list), error) &&
           g_file_set_contents("since", "", 0, error);
}

/* Replaces a folder's mark with one for each of the project's entries, which can then go singly. */
static bool unfold(const char *path) {
    auto_fd folder = open_folder(path);
    g_autoptr(GPtrArray) names = list_folder(review.project, path);
    FOR_EACH (char, name, names) {
        auto_fd child = open_below(folder, name, O_RDONLY | O_DIRECTORY);
        if (child >= 0 ? fsetxattr(child, OPAQUE, "y", 1, 0) < 0
                       : mknodat(folder, name, S_IFCHR, 0) < 0 && errno != EEXIST)
            return false;
    }
    return fremovexattr(folder, OPAQUE) == 0;
}

static char *new_scratch_name(void) {
    static unsigned count;
    return g_strdup_printf(SCRATCH "/removed-%u", count++);
}

/* In place of a whiteout, a folder that shows nothing. */
static bool revive(int parent, const char *name) {
    g_autofree char *draft = new_scratch_name();
    return mkdir(draft, 0700) == 0 && setxattr(draft, OPAQUE, "y", 1, 0) == 0 &&
           renameat2(AT_FDCWD, draft, parent, name, RENAME_EXCHANGE) == 0;
}

typedef struct {
    GHashTable *pending;  /* the paths of changes that stay */
    GHashTable *kept;     /* those, and the folders above them */
    GHashTable *restored; /* the folders above what is discarded */
} Tidying;

static bool tidy(const Tidying *tidying, const char *path, GError **error) {
    auto_fd folder = open_folder(path);
    mode_t hosts = examine(review.project, path).st_mode;
    if (folder < 0)
        return true;
    if ((layer_is_opaque(path) && !unfold(path)) ||
        (S_ISDIR(hosts) && !g_hash_table_contains(tidying->pending, path) &&
         fchmod(folder, hosts & ALLPERMS) < 0))
        return fail_errno(error, "cannot change the layer at %s", path);
    g_autoptr(GPtrArray) names = list_folder(review.upper, path);
    FOR_EACH (char, name, names) {
        g_autofree char *child = path_join(path, name);
        g_autofree char *away = new_scratch_name();
        struct stat status = examine(review.upper, child);
        bool is_kept = g_hash_table_contains(tidying->kept, child);
        bool revives = is_kept && layer_is_whiteout(&status) &&
                       g_hash_table_contains(tidying->restored, child);
        if (revives)
            g_hash_table_remove(tidying->pending, child);
        if (is_kept ? revives && !revive(folder, name) : renameat(folder, name, AT_FDCWD, away) < 0)
            return fail_errno(error, "cannot change the layer at %s", child);
        if (is_kept && !tidy(tidying, child, error))
            return false;
    }
    return true;
}

static void add_folders_above(GHashTable *set, const char *path) {
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        g_hash_table_add(set, g_strndup(path, slash - path));
}

bool layer_tidy(bool restores, GError **error) {
    g_autoptr(GHashTable) pending = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) restored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (Change, change, review.changes) {
        if (!change->is_settled) {
            g_hash_table_add(pending, change->path);
            g_hash_table_add(kept, g_strdup(change->path));
        }
        if (!change->is_settled || restores)
            add_folders_above(change->is_settled ? restored : kept, change->path);
    }
    return tidy(&(Tidying){pending, kept, restored}, "", error) && save_times(error);
}
