/* What is covered now, and what the keeper has still to mount. */

#include "helpers/scanner/state/covers.h"

#include <fcntl.h>

#include "common/base/file.h"
#include "common/base/inside.h"
#include "common/base/variant.h"
#include "common/wire/shim-protocol.h"
#include "helpers/scanner/state/indexed.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/path-tree.h"
#include "helpers/scanner/state/places.h"
#include "helpers/scanner/state/program.h"

enum { REPORT_BYTES_MAX = 200 * 1024 };

static GTree *covers;         /* of Cover, by path */
static GTree *unmounted;      /* paths; a folder comes before what is in it */
static GPtrArray *lifted;     /* of paths */
static GHashTable *removable; /* the last part of each path that git may have removed */
static const char *warning = "";
static bool changed = true;

/* A mount of its cover file, if one is left, keeps what it shows. */
static void cover_free(void *data) {
    g_autofree Cover *cover = data;
    g_autofree char *cover_file = cover_file_path(cover);
    if (cover->type != 0 && !scan.lists_only)
        remove_tree(cover_file);
}

__attribute__((constructor)) static void make_tables(void) {
    covers = path_tree_new(cover_free);
    unmounted = path_tree_new(NULL);
    lifted = g_ptr_array_new_with_free_func(g_free);
    removable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Cover *cover_find(const char *path) {
    return g_tree_lookup(covers, path);
}

Cover *cover_around(const char *path) {
    return path_tree_find_around(covers, path);
}

GPtrArray *covers_within(const char *path) {
    return path_tree_within(covers, path);
}

char *cover_file_path(const Cover *cover) {
    return g_strdup_printf(COVER_FILES_DIR "/%u", cover->number);
}

static void make_cover_file(Cover *cover) {
    static guint32 count;
    cover->number = ++count;
    g_autofree char *path = cover_file_path(cover);
    if (!scan.lists_only && !S_ISLNK(cover->type) &&
        (S_ISDIR(cover->type) ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) < 0)
        scan_fail("cordon start brings it back.", "cannot make a mask for %s: %s", cover->path,
                  strerror(errno));
}

/* The list only grows, so a git that is reading it misses no name that it had. */
static void tell_git_of(const char *path) {
    const char *name = strrchr(path, '/') + 1;
    if (!g_hash_table_add(removable, g_strdup(name)))
        return;
    auto_fd list = open(SHIM_NAMES, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (list < 0 || !file_write_all(list, name, strlen(name) + 1))
        scan_fail("cordon start brings it back.", "cannot tell git of %s: %s", path,
                  strerror(errno));
}

void covers_tell_git_of_read_only(void) {
    if (!scan.lists_only)
        mknod(SHIM_HAS_READ_ONLY, S_IFREG | 0644, 0);
}

Cover *cover_add(const char *path, CoverKind kind, const char *rule, mode_t type) {
    Cover *cover = g_tree_lookup(covers, path);
    bool is_new = !cover || cover->type != type;
    if (is_new) {
        if (!cover && g_tree_nnodes(covers) >= COVERS_MAX)
            scan_fail("Hide or protect whole folders, or mount a narrower one.",
                      "over %d files need to be hidden or protected; the last is %s", COVERS_MAX,
                      path);
        cover = g_memdup2(&(Cover){g_strdup(path), kind, rule, type}, sizeof *cover);
        g_tree_replace(covers, cover->path, cover);
        if (type != 0)
            make_cover_file(cover);
    }
    /* A mask that git has been given stays git's. */
    if (!is_new && cover->kind == COVER_PRIVATE && kind == COVER_HIDE)
        kind = COVER_PRIVATE;
    /* It keeps its cover file, since the kernel mounts nothing over a file that has been
     * deleted. */
    if (is_new || cover->kind != kind) {
        cover->kind = kind;
        cover->rule = rule;
        cover->is_secret = kind == COVER_HIDE || kind == COVER_PRIVATE ||
                           kind == COVER_HOLD_HIDDEN || kind == COVER_LIFT;
        cover->is_shown = !cover->is_secret || kind == COVER_LIFT;
        changed = true;
        if (kind == COVER_HIDE)
            indexed_outdate();
    }
    if (kind == COVER_HOLD_FILE || kind == COVER_HOLD_HIDDEN || kind == COVER_PRIVATE)
        tell_git_of(cover->path);
    if ((kind == COVER_PROTECT || kind == COVER_REPLACE || kind == COVER_UNCOPIED) &&
        !place_is_in_repository(cover->path))
        covers_tell_git_of_read_only();
    /* Also one that is known: its mount falls off when the host replaces the file. */
    g_tree_replace(unmounted, g_strdup(cover->path), NULL);
    return cover;
}

void cover_set_shown(Cover *cover, bool is_shown) {
    changed |= cover->is_shown != is_shown;
    cover->is_shown = is_shown;
}

void covers_mount_again(const char *path) {
    g_autoptr(GPtrArray) paths = covers_within(path);
    FOR_EACH (char, each, paths)
        g_tree_replace(unmounted, g_strdup(each), NULL);
}

void covers_lift(const char *path) {
    g_ptr_array_add(lifted, g_strdup(path));
    /* Those in a folder were put on the cover that is about to go. */
    covers_mount_again(path);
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

void covers_set_warning(const char *text) {
    changed |= !g_str_equal(warning, text);
    warning = g_intern_string(text);
}

void covers_forget(const char *path) {
    if (path_tree_remove_within(covers, path)) {
        indexed_outdate();
        changed = true;
    }
}

void covers_flush(void) {
    if (g_tree_nnodes(unmounted) == 0 && lifted->len == 0)
        return;
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" COVER_FORMAT));
    FOR_EACH (char, path, lifted)
        g_variant_builder_add(&list, "(^ayuu)", path, COVER_LIFT, 0);
    for (GTreeNode *node = g_tree_node_first(unmounted); node; node = g_tree_node_next(node)) {
        const Cover *cover = cover_find(g_tree_node_key(node));
        if (cover)
            g_variant_builder_add(&list, "(^ayuu)", cover->path, cover->kind, cover->number);
    }
    g_tree_remove_all(unmounted);
    g_ptr_array_set_size(lifted, 0);
    g_variant_unref(
        keeper_ask(SCAN_COVERS, scan_covers_pack(&(ScanCovers){g_variant_builder_end(&list)})));
}

GVariant *covers_report(bool with_notices) {
    if (!changed && !(with_notices && notices_have_changed()))
        return NULL;
    changed = false;
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sss)"));
    size_t size = 0;
    for (GTreeNode *node = g_tree_node_first(covers); node && size < REPORT_BYTES_MAX;
         node = g_tree_node_next(node)) {
        const Cover *cover = g_tree_node_value(node);
        if (!cover->rule || cover->kind == COVER_LIFT)
            continue;
        GVariant *entry = g_variant_new("(s@ss)", cover->is_shown ? "protected" : "hidden",
                                        variant_new_text(cover->path), cover->rule);
        size += g_variant_get_size(entry);
        g_variant_builder_add_value(&list, entry);
    }
    ScanReport report = {g_variant_builder_end(&list),
                         .warning = size < REPORT_BYTES_MAX
                                        ? warning
                                        : "more files are hidden or protected than are listed"};
    if (with_notices)
        notices_describe(&report);
    return scan_report_pack(&report);
}
