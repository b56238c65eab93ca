/* A layer of version 0.1.0 has, in place of a base:
 *   since    a file as old as its oldest change
 *   earlier  that time for each path that was left over from before
 * Change times cannot tell what happened, only that nothing did. */
#include "helpers/review/times.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/path.h"
#include "common/base/variant.h"
#include "helpers/review/below.h"
#include "helpers/review/review.h"

static GHashTable *earlier; /* of guint64, by path */
static guint64 since, refs_since;

static guint64 nanoseconds(struct timespec time) {
    return (guint64)time.tv_sec * 1000000000 + time.tv_nsec;
}

bool times_exist(void) {
    if (earlier)
        return since > 0;
    earlier = g_hash_table_new(g_str_hash, g_str_equal);
    refs_since = since = nanoseconds(examine(AT_FDCWD, "since").st_mtim);
    auto_fd file = open_file(AT_FDCWD, "earlier");
    g_autoptr(GVariant) list = file < 0 ? NULL : variant_from_file(file, G_VARIANT_TYPE("a(ayt)"));
    for (size_t i = 0; list && i < g_variant_n_children(list); i++) {
        char *name = NULL;
        guint64 *time = g_new(guint64, 1);
        g_variant_get_child(list, i, "(^ayt)", &name, time);
        g_hash_table_insert(earlier, name, time);
        if (path_is_within(name, ".git"))
            refs_since = MIN(refs_since, *time);
    }
    return since > 0;
}

/* Making, deleting or moving an entry changes its folder, and moving it changes the entry too. So
 * it is enough that one of the two is old, at each step of the path. */
bool times_show_unchanged(const char *path) {
    if (!times_exist())
        return false;
    const guint64 *own = g_hash_table_lookup(earlier, path);
    guint64 time = own ? *own : since;
    bool is_above_old = nanoseconds(examine(review.project, "").st_ctim) <= time;
    for (size_t length = strcspn(path, "/");; length += 1 + strcspn(path + length + 1, "/")) {
        g_autofree char *start = g_strndup(path, length);
        struct stat status = examine(review.project, start);
        bool is_old = nanoseconds(status.st_ctim) <= time;
        if (!status.st_mode)
            return is_above_old;
        if (!path[length] || !S_ISDIR(status.st_mode))
            return is_old;
        if (!is_old && !is_above_old)
            return false;
        is_above_old = is_old;
    }
}

static bool is_tree_old(const char *path) {
    g_autoptr(GPtrArray) names = list_folder(review.project, path);
    FOR_EACH (char, name, names) {
        g_autofree char *child = path_join(path, name);
        if (!is_tree_old(child))
            return false;
    }
    return nanoseconds(examine(review.project, path).st_ctim) <= refs_since;
}

bool times_show_refs_unchanged(void) {
    return times_exist() && is_tree_old(".git/HEAD") && is_tree_old(".git/packed-refs") &&
           is_tree_old(".git/refs/heads") && is_tree_old(".git/refs/tags") &&
           is_tree_old(".git/reftable");
}

void times_remove(void) {
    unlink("since");
    unlink("earlier");
}
