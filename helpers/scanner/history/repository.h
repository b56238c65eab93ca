#pragma once

#include "helpers/scanner/state/scan.h"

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
