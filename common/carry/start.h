/* The settings that a workspace's next start carries into it. */
#pragma once

#include "common/base/process.h"
#include "common/carry/harmless.h"

typedef struct {
    GPtrArray *table;
    GPtrArray *copies; /* of Copy */
    Started git;
} Carried;

/* From a Boundary. It reads the files as whoever calls it, and sets the variables that git
 * needs. */
bool carried_read(GVariant *boundary, Carried *carried, GError **error);
/* The same in two steps. After the first there is the table, and git is reading its settings. */
bool carried_begin(GVariant *boundary, Carried *carried, GError **error);
bool carried_finish(GVariant *boundary, Carried *carried, GError **error);
void carried_clear(Carried *carried);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Carried, carried_clear)
