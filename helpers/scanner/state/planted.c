/* The protected names that the workspace has made in the host's folders, and the warnings about
 * them. new-names.c decides what becomes of each. */

#include "helpers/scanner/state/planted.h"

#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/path-tree.h"

static GTree *planted; /* by a file's path */
static GHashTable *reported_tops;
static bool are_pointers_in_doubt, has_undecided, is_changed;

static void planted_free(void *data) {
    g_autofree Planted *each = data;
    g_free(each->parent);
    g_free(each->top);
    g_free(each->version);
}

__attribute__((constructor)) static void make_tables(void) {
    planted = path_tree_new(planted_free);
    reported_tops = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void add(const char *path, Planted each) {
    if (!g_tree_lookup(planted, path) && g_tree_nnodes(planted) >= 16 * COVERS_MAX)
        return;
    each.folder.path = each.parent = g_path_get_dirname(path);
    each.was_covered = cover_find(each.top) != NULL;
    each.top = g_strdup(each.top);
    g_tree_replace(planted, g_strdup(path), g_memdup2(&each, sizeof each));
    has_undecided |= each.state == PLANTED_UNDECIDED;
    is_changed = true;
}

void planted_mark(const Found *found, const char *top, const char *rule, bool is_certain) {
    add(found->path, (Planted){*found->folder, NULL, (char *)top, rule, is_certain});
}

void planted_mark_hidden(const Found *found, const char *rule) {
    const Planted *old = g_tree_lookup(planted, found->path);
    if (!old || old->is_only_hidden)
        add(found->path, (Planted){*found->folder, NULL, found->path, rule, true, true});
}

void planted_mark_unexamined(const char *path) {
    if (!g_tree_lookup(planted, path))
        add(path, (Planted){.top = (char *)path, .state = PLANTED_REPORTED});
}

void planted_unmark(const char *path) {
    is_changed |= g_tree_remove(planted, path);
}

void planted_forget(const char *path) {
    is_changed |= path_tree_remove_within(planted, path);
}

void planted_doubt_pointers(void) {
    are_pointers_in_doubt = has_undecided = true;
}

bool planted_is_undecided(const char *path) {
    const Planted *each = g_tree_lookup(planted, path);
    return each && each->state == PLANTED_UNDECIDED && each->is_certain;
}

typedef struct {
    GString *versions;
    bool is_certain;
} Report;

static void report_free(void *data) {
    g_autofree Report *report = data;
    g_string_free(report->versions, true);
}

static void tell_of_top(void *top, void *value, void *data) {
    const Report *report = value;
    g_hash_table_add(reported_tops, g_strdup(top));
    notice_set(NOTICE_PLANTED, top, report->versions->str,
               "%s, and the host may run it later; look at it first",
               report->is_certain ? "was made in the workspace"
                                  : "has appeared, perhaps from the workspace");
}

static gboolean clear_unless_reported(void *top, void *value, void *reports) {
    if (!g_hash_table_contains(reports, top))
        notice_clear(NOTICE_PLANTED, top);
    return !g_hash_table_contains(reports, top);
}

void planted_tell(void) {
    if (!is_changed)
        return;
    is_changed = false;
    g_autoptr(GHashTable) reports =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, report_free);
    for (GTreeNode *node = g_tree_node_first(planted); node; node = g_tree_node_next(node)) {
        const Planted *each = g_tree_node_value(node);
        if (each->state != PLANTED_REPORTED && !each->version)
            continue;
        Report *report = g_hash_table_lookup(reports, each->top);
        if (!report) {
            report = g_memdup2(&(Report){g_string_new(NULL)}, sizeof *report);
            g_hash_table_insert(reports, each->top, report);
        }
        g_string_append(report->versions, each->version ? each->version : "");
        report->is_certain |= each->is_certain;
    }
    g_hash_table_foreach_remove(reported_tops, clear_unless_reported, reports);
    g_hash_table_foreach(reports, tell_of_top, NULL);
}

Planted *planted_find(const char *path) {
    return g_tree_lookup(planted, path);
}

void planted_set_state(Planted *each, PlantedState state, const char *reported_version) {
    g_free(each->version);
    each->version = g_strdup(reported_version);
    each->state = state;
    has_undecided |= state == PLANTED_UNDECIDED;
    is_changed = true;
}

GPtrArray *planted_take_paths(bool *doubts_pointers) {
    GPtrArray *paths = has_undecided ? path_tree_within(planted, "") : NULL;
    *doubts_pointers = are_pointers_in_doubt;
    has_undecided = are_pointers_in_doubt = false;
    return paths;
}

bool planted_are_waiting(void) {
    return has_undecided || is_changed;
}
