/* Protected names that the workspace has made in the host's folders, where no mount could stop it.
 * Each waits until git has finished, and is then one of these:
 *   the host's own version, as after a switch   it is protected like any file of the host's
 *   harmless, such as an empty file             nothing is said
 *   at a name that has been held before         it is moved into the private copy
 *   anything else                               the user is warned */

#include <dirent.h>
#include <fcntl.h>

#include "common/base/file.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "helpers/scanner/history.h"
#include "helpers/scanner/holding.h"

typedef enum { PLANTED_UNJUDGED, PLANTED_HARMLESS, PLANTED_REPORTED } State;

typedef struct {
    Folder folder; /* that it is in; its path is `parent` */
    char *parent;
    char *top;
    const char *rule;
    bool is_certain;
    bool is_only_hidden; /* the workspace may have secrets of its own, and is not reported */
    bool was_covered;    /* so part of what it holds may be the host's */
    State state;
    char *version;
} Planted;

static GTree *planted; /* by a file's path */
static GHashTable *reported_tops;
static bool are_pointers_in_doubt, has_unjudged, is_changed;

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
    has_unjudged |= each.state == PLANTED_UNJUDGED;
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
    are_pointers_in_doubt = has_unjudged = true;
}

bool planted_is_unjudged(const char *path) {
    const Planted *each = g_tree_lookup(planted, path);
    return each && each->state == PLANTED_UNJUDGED && each->is_certain;
}

static HeldKind kind_of(const char *path, const Planted *each) {
    return place_is_hidden(path, false)   ? HELD_HIDDEN
           : g_str_equal(path, each->top) ? HELD_FILE
                                          : HELD_FOLDER;
}

static bool was_held(const char *path, const Planted *each) {
    HeldKind kind = kind_of(path, each);
    return place_access(path) == ACCESS_WRITE &&
           held_exists(HELD_STORE_DIR, kind == HELD_FOLDER ? each->top : path, kind);
}

/* The kernel grants a lease only on a file that nobody has open for writing. */
static bool is_being_written(const char *path) {
    auto_fd file = file_open_without_links(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    return file >= 0 && fcntl(file, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

static bool move_into_copy(Held *held, const char *path, const Content *content, bool was_covered) {
    const char *below = path_below(path, held->top);
    g_auto(Content) empty = content_new(CONTENT_FILE, g_bytes_new(NULL, 0));
    g_auto(Content) old = held_read(held, SIDE_COPY, below);
    bool would_lose = old.kind && !g_str_equal(old.version, held_base(held, below)) &&
                      !g_str_equal(old.version, content->version) && !version_is_stored(path, &old);
    if ((was_covered && *held_base(held, below)) || would_lose ||
        !held_write(held, SIDE_COPY, below, content) ||
        !held_write(held, SIDE_HOST, below, *below ? &(Content){0} : &empty))
        return false;
    held_set_base(held, below, "");
    held_set_author(held, below, content, AUTHOR_WORKSPACE);
    remove_empty_folders_above(path, held->top);
    return held->has_mount_point = true;
}

static bool take_back(const char *path, const Planted *each, const Content *content) {
    HeldKind kind = kind_of(path, each);
    g_autofree char *top = g_strdup(kind == HELD_FOLDER ? each->top : path);
    const char *rule = each->rule;
    Held *held = held_open(HELD_STORE_DIR, top, kind);
    bool is_moved = held && move_into_copy(held, path, content, each->was_covered);
    g_clear_pointer(&held, held_close);
    if (!is_moved)
        return false;
    origin_forget(path);
    planted_unmark(path);
    holding_add(top, kind, rule);
    scan.is_index_stale = true;
    return true;
}

/* `each` is gone afterwards. */
static void adopt(const char *path, const Planted *each, const Content *content) {
    g_autofree char *parent = g_strdup(each->parent);
    Folder folder = each->folder;
    folder.path = parent;
    const char *rule = each->rule;
    /* A pointer's verdict is kept already, for the text that it has now. */
    if (!git_is_pointer(path))
        origin_keep(path, content, VERDICT_HOSTS);
    planted_unmark(path);
    /* Directly, since a mask would show it empty until git had been asked. */
    Held *held = content->kind != CONTENT_LINK && place_is_hidden(path, false)
                     ? held_open(HELD_STORE_DIR, path, HELD_HIDDEN)
                     : NULL;
    if (held) {
        held_set_author(held, "", content, AUTHOR_HOST);
        held_close(held);
        holding_add(path, HELD_HIDDEN, rule);
    }
    walk_entry(&folder, strrchr(path, '/') + 1, DT_UNKNOWN);
}

/* One that the workspace added can then still be moved or deleted, like any folder of its own. */
static bool is_in_own_work_tree(const char *path) {
    g_autoptr(WorkTree) tree = work_tree_around(path);
    g_autofree char *pointer = tree ? g_build_filename(tree->top, ".git", NULL) : NULL;
    return pointer && origin_is_own(pointer);
}

static Verdict find_verdict(const char *path, const Planted *each, const Content *content) {
    if (content_is_empty_file(content) || git_is_sample_hook(path))
        return VERDICT_HARMLESS;
    if (git_is_pointer(path))
        return git_judge_pointer(path, content);
    if (place_is_in_repository(path))
        return VERDICT_REPORTED;
    Verdict known = origin_find_verdict(path, content);
    if (known != VERDICT_NONE)
        return known;
    if (version_is_hosts(path, content) != ANSWER_YES)
        return VERDICT_NONE;
    return is_in_own_work_tree(path) && !was_held(path, each) ? VERDICT_HARMLESS : VERDICT_HOSTS;
}

static void judge(const char *path, Planted *each, Moment moment) {
    g_auto(Content) content = content_read(AT_FDCWD, path);
    Verdict verdict = content.kind ? find_verdict(path, each, &content) : VERDICT_REPORTED;
    bool may_take_back =
        verdict == VERDICT_NONE && each->is_certain && content.bytes && was_held(path, each);
    bool must_wait = (verdict == VERDICT_HOSTS || may_take_back) &&
                     (moment != MOMENT_CALM || is_being_written(path));
    is_changed = true;
    if (!must_wait && verdict == VERDICT_HOSTS) {
        adopt(path, each, &content);
        return;
    }
    if (!must_wait && may_take_back && take_back(path, each, &content))
        return;
    bool is_reported =
        !each->is_only_hidden && (verdict == VERDICT_NONE || verdict == VERDICT_REPORTED);
    g_free(each->version);
    each->version = is_reported ? g_strdup(content.version) : NULL;
    each->state = must_wait ? PLANTED_UNJUDGED : is_reported ? PLANTED_REPORTED : PLANTED_HARMLESS;
    has_unjudged |= must_wait;
    if (!must_wait && each->is_certain && !git_is_pointer(path) && !content_is_empty_file(&content))
        origin_keep(path, &content, verdict == VERDICT_HARMLESS ? verdict : VERDICT_REPORTED);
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

static void tell(void) {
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

bool planted_update(Moment moment) {
    if (moment == MOMENT_BUSY)
        return has_unjudged || is_changed;
    g_autoptr(GPtrArray) paths = has_unjudged ? path_tree_within(planted, "") : NULL;
    bool doubts_pointers = are_pointers_in_doubt;
    has_unjudged = are_pointers_in_doubt = false;
    /* git's pointers first, since they say which repository the rest belong to. */
    for (int wants_pointers = 1; wants_pointers >= 0; wants_pointers--) {
        FOR_EACH (char, path, paths) {
            Planted *each = g_tree_lookup(planted, path);
            if (each && git_is_pointer(path) == wants_pointers &&
                (each->state == PLANTED_UNJUDGED ||
                 (wants_pointers && doubts_pointers && each->is_certain)))
                judge(path, each, moment);
        }
    }
    if (is_changed)
        tell();
    is_changed = false;
    return has_unjudged;
}
