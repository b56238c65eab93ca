#pragma once

#include "helpers/scanner/state/scan.h"

/* Gives the output, or NULL if the program failed or took too long. */
GBytes *program_run(const char *const *argv, const char *input);
/* The same, with a pipe each way. Gives 0 on failure. */
GPid program_start(const char *const *argv, int *input, int *output);
/* The prefix and a digest. */
char *name_for_path(const char *prefix, const char *path);
/* A new and empty folder, in place of the last one of that name. */
char *scratch_folder(const char *name);
void remove_tree(const char *path);
