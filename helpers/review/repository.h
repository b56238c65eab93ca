/* The project's own repository: how git is run on it, and what the paths in its .git are. */
#pragma once

#include "common/base/git.h"
#include "common/base/process.h"
#include "helpers/review/review.h"

/* On the host's repository, with none of its hooks. */
#define HOST_GIT(...)                                                                              \
    ARGV(GIT_PROGRAM, "-C", review.project_path, "-c", "core.hooksPath=/dev/null", "-c",           \
         "core.fsmonitor=false", __VA_ARGS__)
#define GIT(...) .argv = HOST_GIT(__VA_ARGS__)

/* The names in .git that hold the refs and the index. The host's git may pack a ref while these are
 * copied: it first writes packed-refs, and then deletes the loose file. They are listed in the
 * order in which git reads them, loose ones first, so the copy has that ref in at least one
 * place. */
extern const char *const ref_storage[];
/* One of those, or a shared index. */
bool path_is_ref_storage(const char *path);

/* In the project's .git, but kept apart from its history, as a submodule's is. */
bool path_is_in_other_store(const char *path);
/* Its id in the project's repository; NULL if git fails. */
char *empty_tree(void);
/* A set of the paths that git prints with -z. */
GHashTable *ask_git(const char *const *argv, const GString *input);
