#include "helpers/scanner/survey.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "helpers/scanner/state/path-tree.h"
#include "helpers/scanner/state/watches.h"

static GTree *by_path;
static GHashTable *by_watch;

static void forget(void *data) {
    g_autofree Surveyed *folder = data;
    g_hash_table_remove(by_watch, GINT_TO_POINTER(folder->watch));
}

static int compare_paths(const void *a, const void *b, void *data) {
    return strcmp(a, b);
}

Surveyed *survey_add(const char *folder, int watch) {
    if (!by_path) {
        by_path = g_tree_new_full(compare_paths, NULL, NULL, forget);
        by_watch = g_hash_table_new(NULL, NULL);
    }
    Surveyed *added = g_hash_table_lookup(by_watch, GINT_TO_POINTER(watch));
    if (added)
        return g_str_equal(added->path, folder) ? added : NULL;
    size_t size = strlen(folder) + 1;
    added = g_malloc(sizeof *added + size);
    *added = (Surveyed){watch};
    memcpy(added->path, folder, size);
    g_tree_replace(by_path, added->path, added);
    g_hash_table_insert(by_watch, GINT_TO_POINTER(watch), added);
    return added;
}

bool survey_found_plain(const char *folder) {
    const Surveyed *found = by_path ? g_tree_lookup(by_path, folder) : NULL;
    return found && found->is_plain;
}

void survey_discard(void) {
    g_clear_pointer(&by_path, g_tree_unref);
    g_clear_pointer(&by_watch, g_hash_table_unref);
}

size_t survey_size(void) {
    return by_path ? g_tree_nnodes(by_path) : 0;
}

void survey_each(void (*take)(const Surveyed *folder, void *data), void *data) {
    for (GTreeNode *node = by_path ? g_tree_node_first(by_path) : NULL; node;
         node = g_tree_node_next(node))
        take(g_tree_node_value(node), data);
}

bool survey_can_rely_on(int folder) {
    /* Not ZFS, whose rollback has no event. Nor has the unlocking of an encrypted folder. */
    static const unsigned local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC};
    struct statx status;
    if (statx(folder, "", AT_EMPTY_PATH, 0, &status) < 0 ||
        (status.stx_attributes & STATX_ATTR_ENCRYPTED))
        return false;
    struct statfs system = {0};
    fstatfs(folder, &system);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if ((unsigned)system.f_type == local[i])
            return true;
    return false;
}

/* The entry may be another folder by now, so nothing below it counts either. */
static void doubt(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    path_tree_remove_within(by_path, path);
    for (; *path; *strrchr(path, '/') = '\0') {
        Surveyed *above = g_tree_lookup(by_path, path);
        if (above)
            above->is_plain = false;
    }
}

void survey_take_event(const struct inotify_event *event) {
    if (event->mask & IN_Q_OVERFLOW)
        survey_discard();
    const Surveyed *folder =
        by_watch ? g_hash_table_lookup(by_watch, GINT_TO_POINTER(event->wd)) : NULL;
    if (folder)
        doubt(folder->path, event->len > 0 ? event->name : "");
}

static void take_early_event(const struct inotify_event *event) {
    survey_take_event(event);
    if (event->mask & IN_IGNORED)
        watch_forget(event->wd);
}

void survey_catch_up(void) {
    watch_take_events(take_early_event);
}
