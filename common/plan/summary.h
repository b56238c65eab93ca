#pragma once

#include "common/plan/boundary.h"

/* What a start tells its user: a line about the boundary, then lines about each further opening and
 * what is hidden. It takes the property Summary, or else Name, Spec, Boundary, Limits and Covers.
 * Escaped. */
GStrv summary_lines(GVariant *properties);
/* The same, with that list of BoundaryMount in the place of the Boundary's own. */
GStrv summary_make(GVariant *properties, const GPtrArray *mounts);
/* Those lines and the Warnings, cut short, for a command that causes a start. */
GStrv summary_notes(GVariant *properties);

/* Where a mount's files come from, in a few words. */
char *summary_name_source(const BoundaryMount *mount);
/* What the workspace may do to them. */
const char *summary_name_access(const Boundary *boundary, const BoundaryMount *mount);

/* To stderr, at each start. */
void print_summary(GVariant *properties, const char *addition); /* to its first line */
/* To stderr, from the Warnings property. */
void print_warnings(GVariant *properties);

/* Says where the key of an entry of agent-keys is. */
char *summary_name_key(GVariant *agent_key);

/* Of a mount of the kind "storage". */
bool summary_source_is_volume(const char *source);
