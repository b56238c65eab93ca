/* Which versions of a file are the host's own.
 *
 * A workspace can write the repository's refs and objects, so neither says who made a commit. The
 * scanner therefore compares the refs whenever a workspace starts or stops running commands, and
 * keeps a record outside the project. What appeared while no workspace ran is the host's. All else
 * is the workspace's, and so is everything in doubt. */
#pragma once

#include "common/base/content.h"

/* repository.c */

typedef struct {
    char *top;
    char *own, *common; /* git's folders for this work tree, and for all */
} WorkTree;

/* The one that a path is in; or NULL. The workspace may have chosen where its pointers lead. */
WorkTree *work_tree_around(const char *path);
/* Whether every pointer on the way to its repository is protected, and so is the host's choice. */
bool work_tree_is_hosts(const WorkTree *tree);
void work_tree_free(WorkTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkTree, work_tree_free)

/* A folder for git's --git-dir that has the repository's refs and objects, but not its
 * configuration, which could name programs to run. */
char *repository_without_settings(const char *common);
bool repository_uses_sha256(const char *common);

/* objects.c */

typedef struct Objects Objects;
/* It stays open until objects_close_all(). */
Objects *objects_open(const char *common);
void objects_close_all(void);
/* NULL unless the object is there, and has that hash. `type` gets its first letter, or for a tag
 * 'T'. */
GBytes *objects_read(Objects *objects, const char *id, char *type);
/* The id that a name such as HEAD stands for; or NULL. */
char *objects_resolve(Objects *objects, const char *name);
char *objects_id_of_blob(const Objects *objects, GBytes *bytes);
/* It has run out of time or memory, so that its answers mean nothing. */
bool objects_have_failed(const Objects *objects);

/* history.c */

typedef struct {
    gint64 began_at;     /* no workspace had run here before, in seconds */
    GPtrArray *roots;    /* commits and tags that the host's refs have had, the newest last */
    GHashTable *foreign; /* commits that are not known to be the host's */
    GHashTable *tips;    /* what the refs had when they were last compared */
} History;

void history_follow(const char *common);
/* For a repository that is not followed: whatever it has at the next comparison is a workspace's.
 */
void history_doubt(const char *common);
/* Takes that back for one that has gone, so that a test suite's repositories leave nothing. */
void history_forget_doubt(const char *common);
bool history_is_followed(const char *common);
/* Whether anything runs in the workspace from now on. */
void history_set_busy(bool is_busy);
/* Up to date; NULL for a repository that is not followed. */
History *history_load(const char *common);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)

/* versions.c */

typedef enum { ANSWER_NO, ANSWER_YES, ANSWER_UNKNOWN } Answer;

/* Whether the repository around the path has that content, so that replacing it loses nothing. */
bool version_is_stored(const char *path, const Content *content);
/* Whether one of the host's commits put that content at that path. For no content: whether the
 * host's commits explain that the path is gone. */
Answer version_is_hosts(const char *path, const Content *content);
