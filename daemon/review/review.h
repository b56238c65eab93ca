/* cordon-review compares a workspace's layer with its project, and applies or discards the changes.
 * It is a worker (see daemon/worker.h) in the layer's folder, which holds:
 *   upper/   the overlay's changes, which are the workspace's to choose
 *   since    a file as old as the oldest of them
 *   earlier  that time for each path that was left over from before
 * It follows no link, in the layer or in the project. */
#pragma once

#include <sys/stat.h>

#include "common/git.h"
#include "common/process.h"
#include "common/variant.h"
#include "daemon/support/work.h"

/* Relative to the layer's folder, and emptied at each start. */
#define SCRATCH "scratch"
/* In the project, while changes are applied. */
#define STAGING ".cordon-apply"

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
    bool conflicts;       /* the host has changed it too */
    ChangeClass class;
    size_t top_length; /* of the start of the path that gave it its class */
    bool is_selected;
    bool is_too_large; /* for the patch */
    bool is_settled;   /* applied or discarded */
} Change;

typedef struct {
    GVariant *request;
    const char *workspace;
    const char *project_path;
    int project, upper;
    bool is_repository;
    GPtrArray *changes; /* of Change: a folder before what is in it */
} Review;

extern Review review;

/* below.c */
/* Through no link, and into no file system that is mounted in the project. */
int open_below(int root, const char *path, int flags);

/* A mode of 0 if nothing is there, or only through a link. */
struct stat examine(int root, const char *path);
/* Sorted names; none for what is no folder. */
GPtrArray *list_folder(int root, const char *path);
char *path_join(const char *folder, const char *name);
/* The folder that holds the path. */
int open_parent(int root, const char *path, const char **name);
char *read_link(int root, const char *path);
/* For a regular file only. */
int open_file(int root, const char *path);

/* changes.c */
bool changes_find(GError **error);

/* layer.c */

bool layer_is_whiteout(const struct stat *status);
bool layer_is_opaque(const char *path);
/* Whether the overlay copied it from the project. */
bool layer_has_origin(const char *path);
/* Whether the host has changed its file since the workspace could first have changed its own. */
bool layer_is_outdated(const char *path, const struct stat *hosts);
/* Leaves only the changes that are not settled. */
bool layer_tidy(bool restores, GError **error);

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

/* apply.c. Each takes the selected changes. */

bool changes_apply(bool force, bool with_commits, GError **error);

/* commits.c */

/* On the host's repository, with none of its hooks. */
#define HOST_GIT(...)                                                                              \
    ARGV(GIT_PROGRAM, "-C", review.project_path, "-c", "core.hooksPath=/dev/null", "-c",           \
         "core.fsmonitor=false", __VA_ARGS__)
/* A line for each new commit, and for each branch that has moved. */
GStrv commits_describe(GError **error);
bool commits_apply(GError **error);
