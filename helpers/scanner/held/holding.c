/* Gives each protected file or folder its private copy, and keeps that mounted. */

#include "helpers/scanner/held/holding.h"

#include "common/base/content.h"
#include "common/base/inside.h"
#include "common/wire/held.h"
#include "common/wire/shim-protocol.h"
#include "helpers/scanner/held/bulk.h"
#include "helpers/scanner/held/mount-points.h"
#include "helpers/scanner/held/reconcile.h"
#include "helpers/scanner/history/versions.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/indexed.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/path-tree.h"
#include "helpers/scanner/state/places.h"
#include "helpers/scanner/state/watches.h"

static GTree *holdings; /* by top */

static bool are_twins_outdated;

static void holding_free(void *data) {
    g_autofree Holding *holding = data;
    g_array_unref(holding->twins);
    g_hash_table_unref(holding->bulk);
    are_twins_outdated = true;
}

__attribute__((constructor)) static void make_table(void) {
    holdings = path_tree_new(holding_free);
}

Holding *holding_around(const char *path) {
    return path_tree_find_around(holdings, path);
}

Held *holding_open(const Holding *holding) {
    return held_open(HELD_STORE_DIR, holding->top, holding->kind);
}

void holding_remove(const char *top) {
    notice_clear(NOTICE_HELD, top);
    g_tree_remove(holdings, top);
}

static void cover(const Holding *holding) {
    bool is_hidden = holding->kind == HELD_HIDDEN;
    CoverKind kind = is_hidden                      ? COVER_HOLD_HIDDEN
                     : holding->kind == HELD_FOLDER ? COVER_HOLD_FOLDER
                                                    : COVER_HOLD_FILE;
    cover_set_shown(cover_add(holding->top, kind, holding->rule, is_hidden ? S_IFREG : 0),
                    !holding->is_local);
    bulk_cover(holding);
}

static void watch_copy(Holding *holding, const Held *held) {
    g_autofree char *copy = held_copy_path(HELD_STORE_DIR, held->name);
    struct stat status = {0};
    lstat(copy, &status);
    if (status.st_ino == holding->mounted_copy)
        return;
    holding->is_outdated |= watch_add_copy(copy, holding->top) && holding->mounted_copy;
    holding->mounted_copy = status.st_ino;
    if (cover_find(holding->top))
        cover(holding);
}

static bool is_copy_empty(const Held *held) {
    g_autofree char *copy = held_copy_path(HELD_STORE_DIR, held->name);
    g_autoptr(GDir) folder = g_dir_open(copy, 0, NULL);
    return folder && !g_dir_read_name(folder);
}

static void tidy_host(Holding *holding, Held *held) {
    holding->is_unwanted = holding->is_unwanted && is_copy_empty(held);
    if (!holding->is_pending && (held->has_mount_point || holding->is_unwanted)) {
        holding->is_unwanted = false;
        mount_point_remove(held);
    }
}

/* A change that git made to it stays in the index, so nothing is lost. */
static void mask_again(Holding *holding, Held *held) {
    g_auto(Content) copy = held_read(held, SIDE_COPY, "");
    cover_add(holding->top, COVER_HIDE, holding->rule, S_IFREG);
    covers_flush();
    if (!copy.kind || g_str_equal(copy.version, held_base(held, "")))
        held_reset(held, "");
    holding_remove(holding->top);
}

/* A running command could read a secret between the folder's mount and the mask's. */
static bool can_show_hosts(const Holding *holding, const Held *held) {
    g_autoptr(GPtrArray) covered = covers_within(holding->top);
    FOR_EACH (char, path, covered)
        if (cover_find(path)->is_secret)
            return false;
    /* If the copy is at fault, the workspace must be able to put that right. */
    g_autoptr(GTree) copy = held ? held_list_copy(held) : NULL;
    return copy && holding->kind != HELD_HIDDEN;
}

/* The copy is out of date for good, and git would take that for a change. */
static void show_hosts_instead(Holding *holding) {
    cover_add(holding->top, COVER_UNCOPIED, holding->rule, 0);
    notice_set(NOTICE_UNCOPIED, holding->top, "", UNCOPIED_SENTENCE);
    holding_remove(holding->top);
}

void holding_update(Holding *holding, Moment moment) {
    holding->is_outdated = holding->is_waiting = false;
    are_twins_outdated = true;
    g_autoptr(Held) held = holding_open(holding);
    Outcome outcome = held ? reconcile(holding, held, moment) : RECONCILE_FAILED;
    if (outcome == RECONCILE_UNTRACKED) {
        mask_again(holding, held);
        return;
    }
    if (outcome == RECONCILE_FAILED && can_show_hosts(holding, held)) {
        show_hosts_instead(holding);
        return;
    }
    if (outcome == RECONCILE_FAILED) {
        notice_set(NOTICE_UNCOPIED, holding->top, "",
                   "is too large to compare with its private copy, or cannot be read; until that "
                   "ends, the two do not follow each other");
        return;
    }
    notice_clear(NOTICE_UNCOPIED, holding->top);
    watch_copy(holding, held);
    if (cover_find(holding->top))
        bulk_cover(holding);
    mount_point_use(held);
    Cover *present = cover_find(holding->top);
    if (present && present->kind == COVER_HOLD_HIDDEN)
        cover_set_shown(present, !holding->is_local);
    if (moment == MOMENT_CALM)
        tidy_host(holding, held);
    else
        holding->is_waiting |= holding->is_unwanted;
}

/* A folder's copy takes the place of those in it. Hidden files keep their own. */
static void take_over(const char *folder) {
    g_autoptr(GPtrArray) within = path_tree_within(holdings, folder);
    FOR_EACH (char, path, within) {
        const Holding *holding = g_tree_lookup(holdings, path);
        if (holding->kind != HELD_HIDDEN) {
            covers_forget(path);
            holding_remove(path);
        }
    }
}

Holding *holding_add(const char *top, HeldKind kind, const char *rule) {
    Holding *holding = g_tree_lookup(holdings, top);
    if (holding && holding->kind == kind) {
        holding->is_outdated = true;
        cover(holding);
        return holding;
    }
    g_autoptr(GArray) twins = g_array_new(false, false, sizeof(ShimTwin));
    g_autoptr(GHashTable) bulk = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Holding fresh = {(char *)top, kind, rule, .bulk = bulk, .twins = twins};
    g_autoptr(Held) held = holding_open(&fresh);
    if (!held || reconcile(&fresh, held, MOMENT_BUSY) != RECONCILED)
        return NULL;
    take_over(top);
    notice_clear(NOTICE_UNCOPIED, top);
    fresh.top = g_strdup(top);
    fresh.bulk = g_steal_pointer(&bulk);
    fresh.twins = g_steal_pointer(&twins);
    are_twins_outdated = true;
    holding = g_memdup2(&fresh, sizeof fresh);
    g_tree_replace(holdings, holding->top, holding);
    holding->is_waiting |= held->has_mount_point;
    cover(holding);
    watch_copy(holding, held);
    mount_point_use(held);
    return holding;
}

void holding_protect(const char *path, const char *rule, mode_t type) {
    const Holding *around = holding_around(path);
    const Cover *old = cover_find(path);
    bool may_hold = !scan.lists_only && place_access(path) == ACCESS_WRITE &&
                    !place_is_in_repository(path) &&
                    (S_ISREG(type) || S_ISDIR(type) || S_ISLNK(type));
    /* A mask protects too, and a secret must not be copied. */
    if (may_hold && ((S_ISREG(type) && place_is_hidden(path, false)) ||
                     (around && around->kind == HELD_FOLDER && !g_str_equal(around->top, path))))
        return;
    Holding *holding = may_hold && !(old && old->kind == COVER_PROTECT)
                           ? holding_add(path, S_ISDIR(type) ? HELD_FOLDER : HELD_FILE, rule)
                           : NULL;
    if (holding)
        return;
    cover_add(path, old && old->kind == COVER_UNCOPIED ? old->kind : COVER_PROTECT, rule, 0);
    if (may_hold)
        notice_set(NOTICE_UNCOPIED, path, "", UNCOPIED_SENTENCE);
}

bool holding_keeps_hidden(const char *path) {
    const Holding *holding = g_tree_lookup(holdings, path);
    if (!holding || holding->kind != HELD_HIDDEN || !cover_find(path))
        return false;
    indexed_outdate();
    return holding_add(path, HELD_HIDDEN, holding->rule);
}

/* A file stays readable when a reset or a switch takes it out of the index, while git has it. */
static bool stays_shown(const char *path) {
    g_autofree char *name = held_name(path, HELD_HIDDEN);
    g_autoptr(Held) held = held_open_named(HELD_STORE_DIR, name);
    g_auto(Content) hosts = held ? held_read(held, SIDE_HOST, "") : (Content){0};
    return held && (held->has_mount_point || (held_find_author(held, "", &hosts) == AUTHOR_HOST &&
                                              version_is_stored(path, &hosts)));
}

void holding_take_hidden(const char *path, const char *rule, bool is_tracked) {
    Holding *holding = g_tree_lookup(holdings, path);
    if (is_tracked || stays_shown(path)) {
        holding_add(path, HELD_HIDDEN, rule);
    } else if (holding && holding->kind == HELD_HIDDEN && !holding->is_pending) {
        g_autoptr(Held) held = holding_open(holding);
        if (held)
            mask_again(holding, held);
    }
}

void holdings_outdate(const char *path) {
    if (g_tree_nnodes(holdings) == 0)
        return;
    g_autoptr(GPtrArray) within = path_tree_within(holdings, path);
    FOR_EACH (char, top, within)
        ((Holding *)g_tree_lookup(holdings, top))->is_outdated = true;
    g_autofree char *parent = g_path_get_dirname(path);
    Holding *around = *path ? holding_around(parent) : NULL;
    if (around)
        around->is_outdated = true;
}

bool holdings_update(Moment moment) {
    enum { LOOKS_MAX = 4 };
    bool is_waiting = false;
    g_autoptr(GPtrArray) tops = path_tree_within(holdings, "");
    FOR_EACH (char, top, tops) {
        Holding *holding = g_tree_lookup(holdings, top);
        if (holding && moment != MOMENT_BUSY && holding->is_waiting)
            holding->is_outdated = true;
        for (int look = 0; look < LOOKS_MAX && holding && holding->is_outdated; look++) {
            holding_update(holding, moment);
            holding = g_tree_lookup(holdings, top);
        }
        is_waiting |= holding && holding->is_waiting;
    }
    return is_waiting;
}

void holdings_outdate_pending(void) {
    for (GTreeNode *node = g_tree_node_first(holdings); node; node = g_tree_node_next(node)) {
        Holding *holding = g_tree_node_value(node);
        holding->is_waiting |= holding->is_pending;
    }
}

bool holdings_publish_twins(void) {
    static GBytes *published;
    if (!are_twins_outdated)
        return false;
    are_twins_outdated = false;
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(ShimTwin));
    for (GTreeNode *node = g_tree_node_first(holdings); node; node = g_tree_node_next(node)) {
        const GArray *twins = ((const Holding *)g_tree_node_value(node))->twins;
        g_array_append_vals(all, twins->data, twins->len);
    }
    g_array_sort(all, shim_compare_twins);
    g_autoptr(GBytes) old = published;
    published = g_bytes_new(all->data, all->len * sizeof(ShimTwin));
    return !(old && g_bytes_equal(old, published)) &&
           g_file_set_contents_full(SHIM_TWINS, all->len ? all->data : "",
                                    (gssize)g_bytes_get_size(published),
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0644, NULL);
}

static void show(const char *name, const char *top, const Pattern *pattern) {
    Held *held = held_open_named(HELD_STORE_DIR, name);
    bool has_mount_point = held && mount_point_make(held);
    g_clear_pointer(&held, held_close);
    g_autofree char *rule = pattern_describe(pattern);
    Holding *holding =
        has_mount_point ? holding_add(top, (HeldKind)*name, g_intern_string(rule)) : NULL;
    if (holding)
        holding->is_outdated = true;
}

void holdings_show_pending(void) {
    g_autoptr(GDir) pending = g_dir_open(HELD_STORE_DIR "/pending", 0, NULL);
    for (const char *name = NULL; pending && (name = g_dir_read_name(pending));) {
        g_autofree char *link = g_build_filename(HELD_STORE_DIR "/pending", name, NULL);
        g_autofree char *top = g_file_read_link(link, NULL);
        const Pattern *pattern =
            top && place_access(top) == ACCESS_WRITE
                ? file_rules_find(scan.rules,
                                  *name == HELD_HIDDEN ? scan.rules->hiding
                                                       : scan.rules->protecting,
                                  top, *name == HELD_FOLDER)
                : NULL;
        if (pattern)
            show(name, top, pattern);
    }
}
