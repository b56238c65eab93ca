/* cordon-review compares a workspace's layer with its project, and applies or discards the changes.
 * It is a worker (see daemon/system/worker.h), and the keeper runs it before each mount of the
 * layer to record the base. It works in the layer's folder, which holds: upper/     the overlay's
 * changes, which are the workspace's to choose base       each of the project's files, as the
 * workspace found it base-refs  the same for the repository's refs frozen     a digest of the refs
 * and the index that the workspace was given It follows no link, in the layer or in the project. */
#pragma once

#include <sys/stat.h>

#include "common/base/git.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/wire/work.h"

#define BASE "base"
#define BASE_REFS "base-refs"
/* Relative to the layer's folder, and emptied at each start. */
#define SCRATCH "scratch"
/* In the project, while changes are applied. */
#define STAGING ".cordon-apply"

/* Any write to a file, and any other file in its place, gives another stamp. */
typedef struct {
    guint64 mode; /* 0 where there is nothing */
    guint64 inode, size, changed_at;
} Stamp;

typedef enum {
    CLASS_PLAIN,
    CLASS_IGNORED,    /* by the host's own rules for git */
    CLASS_RUNS_LATER, /* on the host */
    CLASS_PROTECTED,  /* and so applied only by name */
    CLASS_HISTORY,    /* in the project's .git; it arrives as commits */
} ChangeClass;

typedef struct {
    char *path;
    mode_t before, after; /* 0 where there is nothing */
    guint64 size;         /* after */
    Stamp hosts;          /* when it was compared */
    bool host_changed;    /* since the base */
    const char *conflict; /* why only --force applies it; or NULL */
    char *source;         /* of its content, from the layer's folder; NULL for the layer's file */
    ChangeClass class;
    size_t top_length; /* of the start of the path that gave it its class */
    bool is_selected;
    bool is_too_large;   /* for the patch */
    bool stays_in_git;   /* a commit holds it, and the host's tree does not get it */
    bool is_settled;     /* applied or discarded */
    const char *refusal; /* why it was not applied; or NULL */
} Change;

typedef struct {
    GVariant *request;
    const char *workspace;
    const char *project_path;
    int project, upper;
    bool is_repository;
    bool force;
    GPtrArray *changes; /* of Change: a folder before what is in it */
} Review;

extern Review review;

/* below.c */

/* Through no link, and into no file system that is mounted in the project. */
int open_below(int root, const char *path, int flags);
/* A mode of 0 if nothing is there, or only through a link. */
struct stat examine(int root, const char *path);
Stamp stamp_of(const struct stat *status);
Stamp stamp_at(int root, const char *path);
bool stamps_equal(Stamp a, Stamp b);
/* Sorted names; none for what is no folder. */
GPtrArray *list_folder(int root, const char *path);
char *path_join(const char *folder, const char *name);
/* Adds copies of their paths to a set. */
void add_folders_above(GHashTable *set, const char *path);
/* The folder that holds the path. */
int open_parent(int root, const char *path, const char **name);
char *read_link(int root, const char *path);
/* For a regular file only. */
int open_file(int root, const char *path);
/* Takes a file or folder of the layer's out of the way, if it is there. Sets errno on failure. */
bool move_to_scratch(int folder, const char *name);

/* content.c. The holes in a sparse file are neither read nor written. */

/* Anything but a folder, with its times, to a new name. Sets errno on failure. */
bool content_copy(int root, const char *path, int folder, const char *name, mode_t mode);
bool content_equal(int root, const char *path, int other_root, const char *other_path);
/* Whether it is that git object, byte for byte. With no id, whether git would see nothing there. */
bool content_is_blob(int root, const char *path, const char *id);

/* base.c */

/* What the layer does not cover is recorded as it is now. */
bool base_renew(GError **error);
/* For a layer that has none, it makes one in which whatever is in doubt conflicts. */
void base_load(void);
bool base_save(GError **error);
mode_t base_mode(const char *path);
/* Whether the file, in the project or the layer, is known to be what the workspace found. */
bool base_matches(int root, const char *path);
/* With no blob, it keeps the one that it knows. */
void base_set(const char *path, Stamp stamp, const char *blob);
/* Takes an earlier base's word for what an earlier layer covers and the present one does not. */
void base_take_back(const char *earlier_base, int earlier_layer);

/* times.c. Version 0.1.0 recorded only when a layer began. An imported layer has not even that. */

bool times_exist(void);
/* Whether the project's path has surely been as it is since then. */
bool times_vouch_for(const char *path);
bool times_vouch_for_refs(void);
void times_remove(void);

/* changes.c */

bool changes_find(GError **error);
/* Of Change, by path. */
GHashTable *changes_index(void);
#define HOST_CHANGED "the host has changed it meanwhile"

/* layer.c */

bool layer_is_whiteout(const struct stat *status);
bool layer_is_opaque(int layer, const char *path);
bool layer_make_opaque(int folder);
/* Leaves only the changes that are not settled. What it takes out goes to the folder `kept`. */
bool layer_tidy(bool restores, int kept, GError **error);
/* Puts that back, wherever the workspace has written nothing newer. */
bool layer_take_back(int kept, GError **error);

/* classify.c */

bool changes_classify(GError **error);
bool path_is_protected(const char *path);
bool path_runs_later(const char *path);
/* In the project's .git, but kept apart from its history, as a submodule's is. */
bool path_is_in_other_store(const char *path);
/* A set of the paths that git prints with -z. */
GHashTable *ask_git(const char *const *argv, const GString *input);

/* patch.c */

bool patch_write(int to, bool only_summary, GError **error);

/* place.c. Each takes the selected changes. */

bool change_is_wanted(const Change *change);
void change_refuse(Change *change, const char *why);
/* The folder that its new content is below, and its path there. */
int change_source(const Change *change, const char **path);
/* Changes nothing that the user has. */
bool place_stage(GError **error);
/* Refuses what the host has written since it was compared. */
void place_check_again(void);
/* Gives the number of changes that are now settled. */
unsigned place_commit(void);
void place_clear(void);
/* Says what was refused, and gives the number. */
unsigned place_report(const char *lead);

/* apply.c */

bool changes_apply(bool with_commits, GError **error);

/* undo.c */

/* Copies what the selected changes would replace. */
bool undo_prepare(GError **error);
/* Makes that the apply to take back. `refs` is commits_journal()'s. */
bool undo_begin(GVariant *refs, GError **error);
/* Notes what has in fact been applied. Gives a folder for what leaves the layer. */
int undo_end(bool with_refs);
/* Copies the record from a workspace's files to the user's store, where it outlasts the workspace.
 * It gets an empty layer beside it, and a link to the project. */
bool undo_keep(const char *files, const char *store, const char *project, GError **error);
bool undo_run(GError **error);

/* On the host's repository, with none of its hooks. */
#define HOST_GIT(...)                                                                              \
    ARGV(GIT_PROGRAM, "-C", review.project_path, "-c", "core.hooksPath=/dev/null", "-c",           \
         "core.fsmonitor=false", __VA_ARGS__)
#define GIT(...) .argv = HOST_GIT(__VA_ARGS__)

/* refs.c */

/* Of ids, by name. Besides, "HEAD" has its commit, BRANCH the name of its branch, and each stash
 * is STASH and its id. */
typedef GHashTable Refs;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Refs, g_hash_table_unref)
#define BRANCH "BRANCH"
#define STASH "refs/stash@{"

static inline const char *refs_get(Refs *refs, const char *name) {
    return refs && name ? g_hash_table_lookup(refs, name) : NULL;
}

Refs *refs_of_host(GError **error);
/* Empty if the workspace has removed its repository. */
Refs *refs_of_workspace(GError **error);
/* NULL if it is not known. Where an older layer's times tell it, it is saved. */
Refs *refs_of_base(void);
/* One of the names in .git that together hold the refs and the index. */
bool path_is_ref_storage(const char *path);
/* Gives the workspace its own copy of them, unless it has changed the one that it has. */
bool refs_freeze(GError **error);
/* Takes that copy away, if the workspace has not changed it. */
bool refs_thaw(void);
/* Starts git ls-files on the host's index, to tell which files are as it has them. */
Started refs_list_index(void);

/* objects.c */

/* Until they are hidden again, git sees the layer's objects, and writes none to the host's. */
void objects_show(void);
void objects_hide(void);
/* A folder of objects that has those and the host's. */
char *objects_folder(void);
/* Checks and copies to the host what these commits need: an id on each line. */
bool objects_import(const char *ids, GError **error);

/* commits.c */

typedef struct {
    char *name, *id;   /* in the workspace */
    char *hosts;       /* its id on the host, or NULL */
    char *target;      /* what the host's becomes: the same id, or a merge */
    const char *aside; /* why it goes under refs/cordon/ instead; or NULL */
} Move;

/* Decides what becomes of each ref, and of the changes that commits hold. It changes nothing. */
bool commits_plan(GError **error);
/* Whether the host's tree gets the workspace's files as they are, so that they need each other. */
bool commits_go_with_files(void);
/* A line for each new commit, and for each branch that has moved. */
GStrv commits_describe(void);
bool commits_move_any(void);
bool commits_import(GError **error);
/* What the plan does to the host's repository, for journal_replay(); NULL if nothing. */
GVariant *commits_journal(void);
void commits_report(void);

/* checkout.c. Each id may be NULL, for no commit. */

/* Changes the plan so that the host's tree goes from one commit to the other, if no work is in the
 * way. `own` is the commit that the workspace's files are on. */
bool checkout_follow(const char *from, const char *to, const char *own);
typedef enum {
    COMMITS_ARRIVE,    /* on the branch that the host is on */
    COMMITS_WAIT,      /* to be merged into it */
    COMMITS_ELSEWHERE, /* on another branch */
} Fate;
/* Keeps out of the host's tree what the workspace's commits since `base` hold. */
bool checkout_withhold(const char *base, const char *own, Fate fate, GError **error);

/* journal.c */

/* Each ref with its ids before and after; the same for HEAD's branch and its commit; and
 * the tree that the index had. "" stands for none. */
#define JOURNAL_TYPE "(a(ayayay)ayayayayay)"
/* In the reflog. */
#define APPLY_REASON "cordon apply"
#define UNDO_REASON "cordon apply --undo"
GVariant *journal_new(GVariantBuilder *moves, const char *old_branch, const char *new_branch,
                      const char *old_commit, const char *new_commit);
/* Whether the host has left those refs alone since. */
bool journal_can_take_back(GVariant *journal, GError **error);
bool journal_replay(GVariant *journal, bool backwards, GError **error);
