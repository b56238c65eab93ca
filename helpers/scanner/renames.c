/* A mount stays on a file that the host renames. But a mask belongs to a name, so it is lifted
 * where the new name needs none. */

#include "helpers/scanner/renames.h"

#include <fcntl.h>

#include "common/base/path.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/path-tree.h"
#include "helpers/scanner/state/places.h"
#include "helpers/scanner/state/watches.h"

/* Where a mount may be that the table of covers does not have. An earlier event can find a file
 * gone before its rename is heard of, so a missing one stays until no event is waiting. */
static GTree *strays;

/* The kernel reports the two halves of a rename together. */
static struct {
    guint32 cookie;
    char *from;
    GPtrArray *paths;
} last;

__attribute__((constructor)) static void make_table(void) {
    strays = path_tree_new(NULL);
}

void renames_note_gone(const char *path) {
    g_autoptr(GPtrArray) paths = covers_within(path);
    FOR_EACH (char, each, paths)
        g_tree_replace(strays, g_strdup(each), NULL);
}

void renames_note_from(const char *path, guint32 cookie) {
    GPtrArray *paths = covers_within(path);
    g_ptr_array_extend_and_steal(paths, path_tree_within(strays, path));
    path_tree_remove_within(strays, path);
    if (paths->len == 0) {
        g_ptr_array_unref(paths);
        return;
    }
    g_free(last.from);
    g_clear_pointer(&last.paths, g_ptr_array_unref);
    last = (typeof(last)){cookie, g_strdup(path), paths};
}

void renames_note_to(const char *path, guint32 cookie) {
    if (g_tree_nnodes(strays) > COVERS_MAX)
        g_tree_remove_all(strays);
    if (cookie != last.cookie)
        return;
    FOR_EACH (char, old, last.paths)
        g_tree_replace(strays, path_rebase(old, last.from, path), NULL);
}

/* By the rules too, since the walk may have been kept from the new place. */
static bool needs_cover(const char *path, const struct stat *status) {
    const Cover *cover = cover_find(path);
    bool is_folder = S_ISDIR(status->st_mode);
    if (S_ISSOCK(status->st_mode) || place_is_hidden(path, is_folder) ||
        (cover && cover->is_secret))
        return true;
    return place_access(path) == ACCESS_WRITE &&
           (cover || place_is_in_repository(path) ||
            file_rules_find(scan.rules, scan.rules->protecting, path, is_folder));
}

void renames_lift_covers(void) {
    g_autoptr(GPtrArray) paths = path_tree_within(strays, "");
    FOR_EACH (char, path, paths) {
        struct stat status;
        bool is_there = lstat(path, &status) == 0;
        if (is_there && !needs_cover(path, &status))
            covers_lift(path);
        if (is_there || watch_count_waiting() == 0)
            g_tree_remove(strays, path);
    }
}
