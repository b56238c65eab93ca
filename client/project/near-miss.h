/* Finds a settings file under a name that Cordon does not read. Passing it by in silence would
 * leave the boundary wider than its author thinks. */
#pragma once

#include "common/base/cleanup.h"

/* Each gives a path, or NULL. The file `real` is none, whatever it is called; it may be missing. */
char *near_miss_of_project_file(const char *folder, const char *real);
char *near_miss_of_personal_file(const char *real);
