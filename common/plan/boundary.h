/* Questions about a plan in its described form, the Boundary property. */
#pragma once

#include "common/spec/file-rules.h"

/* The source of each of the user's own mounts, once. */
GStrv boundary_roots(GVariant *boundary);
FileRules *boundary_file_rules(GVariant *boundary);

/* The mount that shows a path of the owner's view, as a full reference; or NULL. */
GVariant *boundary_mount_showing(GVariant *boundary, const char *path);
/* Where the owner finds a path of the host's, by preference at that same path; or NULL. */
char *boundary_path_inside(GVariant *boundary, const char *host_path);
/* Whether it only repeats, under the agent's home, a mount that is under the owner's. */
bool boundary_mount_is_mirror(GVariant *boundary, GVariant *mount);

/* An entry of the Covers property, from the scanner's (sss) of state, path and rule. Floating. */
GVariant *cover_describe(GVariant *entry);

/* Runs the scanner as the caller, only listing. Gives the Covers property that a start would. If
 * there are too many to list, it fails, unless a part will do. */
GVariant *boundary_list_covers(GVariant *boundary, bool part_will_do, GError **error);
