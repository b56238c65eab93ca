#include "helpers/review/checkout.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "helpers/review/base.h"
#include "helpers/review/below.h"
#include "helpers/review/changes.h"
#include "helpers/review/classify.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"

/* How a path differs between two commits. */
typedef struct {
    char *old, *new; /* blobs; NULL where there is none */
    mode_t mode;     /* the new one, as git has it */
} Delta;

static GHashTable *followed; /* the paths that checkout_follow() has dealt with; or NULL */

static void delta_free(void *data) {
    Delta *delta = data;
    g_free(delta->old);
    g_free(delta->new);
    g_free(delta);
}

static char *blob_of(const char *mode, const char *id) {
    return g_str_has_prefix(mode, "10") || g_str_has_prefix(mode, "12") ? g_strdup(id) : NULL;
}

/* Of Delta, by path; NULL on failure. */
static GHashTable *compare_commits(const char *from, const char *to) {
    g_autofree char *empty = from && to ? NULL : empty_tree();
    g_autoptr(GBytes) output = process_run(HOST_GIT("diff-tree", "-r", "-z", "--no-renames",
                                                    from ? from : empty, to ? to : empty, "--"),
                                           NULL, "", 0);
    if (!output)
        return NULL;
    GHashTable *deltas = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, delta_free);
    g_auto(GStrv) fields = text_split_at_nuls(output);
    /* ":MODE MODE ID ID STATUS", then the path. */
    for (char **field = fields; field[0] && field[1]; field += 2) {
        g_auto(GStrv) words = g_strsplit(field[0] + 1, " ", -1);
        if (g_strv_length(words) < 4)
            continue;
        Delta delta = {blob_of(words[0], words[2]), blob_of(words[1], words[3]),
                       (mode_t)g_ascii_strtoull(words[1], NULL, 8)};
        g_hash_table_insert(deltas, g_strdup(field[1]), g_memdup2(&delta, sizeof delta));
    }
    return deltas;
}

static bool is_committed(const Change *change, const char *blob, mode_t mode) {
    return below_is_blob(review.upper, change->path, blob) &&
           (!blob || (S_ISLNK(mode) == S_ISLNK(change->after) &&
                      (S_ISLNK(mode) || (mode & S_IXUSR) == (change->after & S_IXUSR))));
}

/* The change that gives the host a commit's version of a file; NULL if that cannot be made. */
static Change *change_to(const char *path, const Delta *delta, const Change *own) {
    static unsigned count;
    Stamp hosts = stamp_at(review.project, path);
    g_autofree char *parent = g_path_get_dirname(path);
    if ((delta->new && !S_ISREG(delta->mode)) || S_ISDIR(hosts.mode) ||
        (own ? S_ISDIR(own->after) : !S_ISDIR(examine(review.project, parent).st_mode)) ||
        !below_is_blob(review.project, path, delta->old))
        return NULL;
    Change change = {.before = hosts.mode & (S_IFMT | ACCESSPERMS),
                     .hosts = hosts,
                     .host_changed = !own || own->host_changed,
                     .class = own                     ? own->class
                              : path_runs_later(path) ? CLASS_RUNS_LATER
                                                      : CLASS_PLAIN,
                     .top_length = own ? own->top_length : strlen(path),
                     .is_selected = true};
    if (delta->new) {
        g_autofree char *source = g_strdup_printf(SCRATCH "/merged-%u", count++);
        auto_fd file = open(source, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file < 0 ||
            !process_succeeds((Process){GIT("cat-file", "blob", delta->new), .output_fd = file},
                              NULL))
            return NULL;
        mode_t plain = S_ISREG(hosts.mode) ? hosts.mode & 0666 : 0644;
        change.after = S_IFREG | plain | (delta->mode & S_IXUSR ? (plain & 0444) >> 2 : 0);
        change.size = examine(AT_FDCWD, source).st_size;
        change.source = g_steal_pointer(&source);
    }
    change.path = g_strdup(path);
    return g_memdup2(&change, sizeof change);
}

static bool is_under_conflict(GHashTable *changes, const char *path) {
    g_autofree char *above = g_strdup(path);
    for (char *slash = NULL; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const Change *folder = g_hash_table_lookup(changes, above);
        if (folder && folder->conflict && !S_ISDIR(folder->before))
            return true;
    }
    return false;
}

bool checkout_follow(const char *from, const char *to, const char *own_commit) {
    g_autoptr(GHashTable) incoming = compare_commits(from, to);
    g_autoptr(GHashTable) from_own = compare_commits(own_commit, to);
    g_autoptr(GHashTable) changes = changes_index();
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(change_free);
    if (!incoming || !from_own)
        return false;
    GHashTableIter each;
    const char *path = NULL;
    const Delta *delta = NULL;
    g_hash_table_iter_init(&each, incoming);
    while (g_hash_table_iter_next(&each, (void **)&path, (void **)&delta)) {
        const Change *own = g_hash_table_lookup(changes, path);
        const Delta *other = g_hash_table_lookup(from_own, path);
        if ((own ? !own->is_selected : path_is_protected(path)) || is_under_conflict(changes, path))
            return false;
        /* The workspace's file serves, with whatever it has not committed. */
        if (!other && !(own && own->conflict))
            continue;
        Change *change = !own || below_is_blob(review.upper, path, other ? other->old : delta->new)
                             ? change_to(path, delta, own)
                             : NULL;
        if (!change)
            return false;
        g_ptr_array_add(made, change);
    }
    FOR_EACH (Change, change, made) {
        Change *own = g_hash_table_lookup(changes, change->path);
        if (!own)
            g_ptr_array_add(review.changes, own = g_new0(Change, 1));
        /* What it replaces is freed with `made`. */
        Change replaced = *own;
        *own = *change;
        *change = replaced;
    }
    followed = g_steal_pointer(&incoming);
    return true;
}

/* A folder goes the way of what is in it. */
static void withhold_folders(void) {
    g_autoptr(GHashTable) withheld = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) needed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = review.changes->len; i-- > 0;) {
        Change *change = review.changes->pdata[i];
        if (g_hash_table_contains(withheld, change->path) && !(change->before && change->after))
            change->stays_in_git = !change->after || !g_hash_table_contains(needed, change->path);
        add_folders_above(change->stays_in_git ? withheld : needed, change->path);
    }
}

bool checkout_withhold(const char *base, const char *own, CommitsOutcome outcome, GError **error) {
    g_autoptr(GHashTable) committed = compare_commits(base, own);
    if (!committed)
        return fail(error, ERROR_FAILED, "git cannot read the workspace's commit %.12s",
                    own ? own : "");
    FOR_EACH (Change, change, review.changes) {
        const Delta *delta = g_hash_table_lookup(committed, change->path);
        if (change->class > CLASS_RUNS_LATER ||
            (followed && g_hash_table_contains(followed, change->path)))
            continue;
        if (delta && is_committed(change, delta->new, delta->mode)) {
            change->stays_in_git = true;
        } else if (delta) {
            /* It can be applied once the host has the committed version. */
            mode_t mode =
                (change->after & S_IFMT) == (delta->mode & S_IFMT) ? change->after : delta->mode;
            base_set(change->path, (Stamp){delta->new ? mode : 0}, delta->new);
            change->conflict = outcome != COMMITS_ARRIVE
                                   ? "it builds on commits that the host has not checked out"
                               : base_matches(review.project, change->path) ? NULL
                                                                            : HOST_CHANGED;
        } else if (outcome == COMMITS_ELSEWHERE && g_hash_table_size(committed) > 0 &&
                   !change->conflict && change->class != CLASS_IGNORED &&
                   !S_ISDIR(change->after ? change->after : change->before)) {
            change->conflict = "it was made on another branch than the host is on";
        }
    }
    withhold_folders();
    return true;
}
