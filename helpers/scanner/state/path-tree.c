/* Tables by path, in which all that lies in one folder can be found at once. */

#include "helpers/scanner/state/path-tree.h"

static int compare_paths(const void *a, const void *b, void *data) {
    return strcmp(a, b);
}

GTree *path_tree_new(GDestroyNotify free_value) {
    return g_tree_new_full(compare_paths, NULL, g_free, free_value);
}

GPtrArray *path_tree_within(GTree *tree, const char *path) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *below = g_strconcat(path, "/", NULL);
    if (g_tree_lookup_node(tree, path))
        g_ptr_array_add(paths, g_strdup(path));
    for (GTreeNode *node = g_tree_lower_bound(tree, below);
         node && g_str_has_prefix(g_tree_node_key(node), below); node = g_tree_node_next(node))
        g_ptr_array_add(paths, g_strdup(g_tree_node_key(node)));
    return paths;
}

bool path_tree_remove_within(GTree *tree, const char *path) {
    g_autoptr(GPtrArray) paths = path_tree_within(tree, path);
    FOR_EACH (char, each, paths)
        g_tree_remove(tree, each);
    return paths->len > 0;
}

void *path_tree_find_around(GTree *tree, const char *path) {
    g_autofree char *above = g_strdup(path);
    void *value = NULL;
    for (char *slash = NULL;
         !(value = g_tree_lookup(tree, above)) && (slash = strrchr(above, '/'));)
        *slash = '\0';
    return value;
}
