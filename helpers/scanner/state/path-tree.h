/* Each table frees its paths. */
#pragma once

#include "helpers/scanner/state/scan.h"

GTree *path_tree_new(GDestroyNotify free_value);
/* Copies of the path and of all below it, sorted; for "" that is all. */
GPtrArray *path_tree_within(GTree *tree, const char *path);
bool path_tree_remove_within(GTree *tree, const char *path);
/* The value for the path, or for the nearest folder above it; or NULL. */
void *path_tree_find_around(GTree *tree, const char *path);
