/* What is covered now, what the keeper has still to mount, and what the workspace has planted. */

#include "common/names.h"
#include "common/path.h"
#include "common/variant.h"
#include "daemon/scanner/scanner.h"

enum { REPORT_BYTES_MAX = 200 * 1024, PLANTED_BYTES_MAX = 64 * 1024 };

typedef struct {
    char *top;
    bool certain;
} Planted;

static GTree *covers;        /* of Cover, by path */
static GTree *planted;       /* of Planted, by a file's path */
static GPtrArray *unmounted; /* of paths */
static const char *warning = "";
static bool changed = true;

static int compare_paths(const void *a, const void *b, void *data) {
    return strcmp(a, b);
}

static void planted_free(void *data) {
    g_free(((Planted *)data)->top);
    g_free(data);
}

/* A mount of its stand-in, if one is left, keeps what it shows. */
static void cover_free(void *data) {
    g_autofree Cover *cover = data;
    g_autofree char *stand_in = cover_stand_in(cover);
    if (cover->type != 0 && !scan.lists_only)
        remove_tree(stand_in);
}

__attribute__((constructor)) static void make_tables(void) {
    covers = g_tree_new_full(compare_paths, NULL, g_free, cover_free);
    planted = g_tree_new_full(compare_paths, NULL, g_free, planted_free);
    unmounted = g_ptr_array_new_with_free_func(g_free);
}

const Cover *cover_find(const char *path) {
    return g_tree_lookup(covers, path);
}

char *cover_stand_in(const Cover *cover) {
    return g_strdup_printf(STAND_INS_DIR "/%u", cover->stand_in);
}

static void make_stand_in(Cover *cover) {
    static guint32 count;
    cover->stand_in = ++count;
    g_autofree char *path = cover_stand_in(cover);
    if (!scan.lists_only && !S_ISLNK(cover->type) &&
        (S_ISDIR(cover->type) ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) < 0)
        scan_fail("cordon start brings it back.", "cannot make a mask for %s: %s", cover->path,
                  strerror(errno));
}

Cover *cover_add(const char *path, CoverKind kind, const char *rule, mode_t type) {
    Cover *cover = g_tree_lookup(covers, path);
    if (!cover || cover->kind != kind || cover->type != type) {
        if (g_tree_nnodes(covers) >= COVERS_MAX)
            scan_fail("Hide or protect whole folders, or mount a narrower one.",
                      "over %d files need to be hidden or protected; the last is %s", COVERS_MAX,
                      path);
        cover = g_memdup2(&(Cover){g_strdup(path), kind, rule, type}, sizeof *cover);
        g_tree_replace(covers, cover->path, cover);
        if (type != 0)
            make_stand_in(cover);
        if (kind == COVER_HIDE)
            git_hidden_outdate();
        changed = true;
    }
    /* Also one that is known: its mount falls off when the host replaces the file. */
    if (!g_ptr_array_find_with_equal_func(unmounted, path, g_str_equal, NULL))
        g_ptr_array_add(unmounted, g_strdup(path));
    return cover;
}

GList *covers_all(void) {
    GList *all = NULL;
    for (GTreeNode *node = g_tree_node_last(covers); node; node = g_tree_node_previous(node))
        all = g_list_prepend(all, g_tree_node_value(node));
    return all;
}

unsigned covers_count(void) {
    return g_tree_nnodes(covers);
}

void cover_mark_planted(const char *path, const char *top, bool certain) {
    if (g_tree_lookup(planted, path) || g_tree_nnodes(planted) >= 16 * COVERS_MAX)
        return;
    g_tree_insert(planted, g_strdup(path),
                  g_memdup2(&(Planted){g_strdup(top), certain}, sizeof(Planted)));
    changed = true;
}

void cover_unmark_planted(const char *path) {
    changed |= g_tree_remove(planted, path);
}

void covers_set_warning(const char *text) {
    changed |= !g_str_equal(warning, text);
    warning = g_intern_string(text);
}

static bool remove_within(GTree *tree, const char *path) {
    g_autofree char *below = g_strconcat(path, "/", NULL);
    bool removed = g_tree_remove(tree, path);
    for (GTreeNode *node = NULL;
         (node = g_tree_lower_bound(tree, below)) && path_is_within(g_tree_node_key(node), path);)
        removed = g_tree_remove(tree, g_tree_node_key(node));
    return removed;
}

void covers_forget(const char *path) {
    if (remove_within(covers, path)) {
        git_hidden_outdate();
        changed = true;
    }
    changed |= remove_within(planted, path);
}

void covers_flush(void) {
    if (unmounted->len == 0)
        return;
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" COVER_FORMAT));
    FOR_EACH (char, path, unmounted) {
        const Cover *cover = cover_find(path);
        if (cover)
            g_variant_builder_add(&list, "(^ayuu)", path, cover->kind, cover->stand_in);
    }
    g_ptr_array_set_size(unmounted, 0);
    GVariantBuilder body = DICT_BUILDER;
    dict_add(&body, "list", "a" COVER_FORMAT, &list);
    g_variant_unref(keeper_ask("covers", &body));
}

/* Sets `is_cut` if there are too many. */
static GVariant *describe_planted(bool *is_cut) {
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sb)"));
    const char *last = "";
    size_t size = 0;
    for (GTreeNode *node = g_tree_node_first(planted);
         node && !(*is_cut = size >= PLANTED_BYTES_MAX); node = g_tree_node_next(node)) {
        const Planted *each = g_tree_node_value(node);
        if (!g_str_equal(each->top, last)) {
            g_variant_builder_add(&list, "(@sb)", variant_new_text(each->top), each->certain);
            size += 3 * strlen(each->top);
        }
        last = each->top;
    }
    return g_variant_builder_end(&list);
}

GVariantBuilder *covers_report(void) {
    if (!changed)
        return NULL;
    changed = false;
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sss)"));
    size_t size = 0;
    for (GTreeNode *node = g_tree_node_first(covers); node && size < REPORT_BYTES_MAX;
         node = g_tree_node_next(node)) {
        const Cover *cover = g_tree_node_value(node);
        if (!cover->rule)
            continue;
        GVariant *entry =
            g_variant_new("(s@ss)", cover->kind == COVER_HIDE ? "hidden" : "protected",
                          variant_new_text(cover->path), cover->rule);
        size += g_variant_get_size(entry);
        g_variant_builder_add_value(&list, entry);
    }
    GVariantBuilder *report = g_variant_builder_new(G_VARIANT_TYPE_VARDICT);
    dict_add(report, "covers", "a(sss)", &list);
    bool is_cut = false;
    dict_put(report, "planted", describe_planted(&is_cut));
    dict_add(report, "more-planted", "b", is_cut);
    dict_add(report, "warning", "s",
             size < REPORT_BYTES_MAX ? warning
                                     : "more files are hidden or protected than are listed");
    return report;
}
