/* A plan as its owner is shown it and as the scanner is told it: the properties Boundary, Covers
 * and Limits, and questions about them. */
#pragma once

#include "common/base/dict-type.h"
#include "common/spec/file-rules.h"

#define BOUNDARY_FIELDS(F)                                                                         \
    F(TEXT, image, "image")                                                                        \
    F(TEXT, workdir, "workdir")                                                                    \
    F(TEXT, network, "network")          /* its mode */                                            \
    F(VALUE, mounts, "mounts", "aa{sv}") /* of BoundaryMount, parents first */                     \
    F(TEXTS, hide, "hide")                                                                         \
    F(TEXTS, show, "show")                                                                         \
    F(TEXTS, protect, "protect")                                                                   \
    F(UINT32, hidden_edition, "hidden-edition") /* read it with edition_of_boundary() */           \
    F(FLAG, nesting, "nesting")                                                                    \
    F(FLAG, review, "review")                                                                      \
    F(FLAG, copied, "copied") /* the project is not mounted, but sent */                           \
    F(FLAG, sudo, "sudo")                                                                          \
    F(FLAG, id_mapped, "id-mapped")                                                                \
    F(TEXT, home, "home")                                                                          \
    F(FLAG, has_agent, "has-agent") /* false for a run, which has no service */                    \
    F(TEXTS, carry, "carry")        /* sandbox.carry as it counts; empty for none */               \
    F(TEXTS, agents, "agents")                                                                     \
    F(TEXTS, carry_places, "carry-places")                                                         \
    F(TEXTS, environment, "environment")
DICT_TYPE(Boundary, boundary, BOUNDARY_FIELDS)

#define BOUNDARY_MOUNT_FIELDS(F)                                                                   \
    F(TEXT, kind, "kind") /* one of mount_kind_names */                                            \
    F(TEXT, source, "source")                                                                      \
    F(TEXT, destination, "destination")                                                            \
    F(TEXT, setting, "setting") /* the key that asked for it, or "" */                             \
    F(FLAG, read_only, "read-only")                                                                \
    F(FLAG, owner, "owner") /* whether it is in the owner's view */                                \
    F(FLAG, agent, "agent")
DICT_TYPE(BoundaryMount, boundary_mount, BOUNDARY_MOUNT_FIELDS)

#define COVER_ROW_FIELDS(F)                                                                        \
    F(TEXT, state, "state") /* hidden or protected */                                              \
    F(TEXT, path, "path")   /* on the host */                                                      \
    F(TEXT, rule, "rule")
DICT_TYPE(CoverRow, cover_row, COVER_ROW_FIELDS)

static inline bool cover_row_is_hidden(const CoverRow *row) {
    return g_str_equal(row->state, "hidden");
}

/* Each is 0 where the back end sets no limits. */
#define LIMITS_PROPERTY_FIELDS(F)                                                                  \
    F(NUMBER, cpus, "cpus")                                                                        \
    F(UINT64, memory, "memory")                                                                    \
    F(UINT64, tasks, "tasks")                                                                      \
    F(VALUE, disk, "disk", "t") /* only with a limit */
DICT_TYPE(LimitsProperty, limits_property, LIMITS_PROPERTY_FIELDS)

/* Of BoundaryMount, parents first. It is shared, and must not be changed. */
GPtrArray *boundary_mounts(GVariant *dict);
/* The source of each of the user's own mounts, once. */
GStrv boundary_roots(GVariant *boundary);
FileRules *boundary_file_rules(GVariant *boundary);

/* The mount that shows a path of the owner's view, as a full reference; or NULL. */
GVariant *boundary_mount_showing(GVariant *boundary, const char *path);
/* Where the owner finds a path of the host's, by preference at that same path; or NULL. */
char *boundary_path_inside(GVariant *boundary, const char *host_path);
/* Whether it only repeats, under the agent's home, a mount that is under the owner's. */
bool boundary_mount_is_mirror(const GPtrArray *mounts, const BoundaryMount *mirror);

/* An entry of the Covers property, from the scanner's (sss) of state, path and rule. Floating. */
GVariant *cover_describe(GVariant *entry);

/* Runs the scanner as the caller, only listing. Gives the Covers property that a start would. If
 * there are too many to list, it fails, unless a part will do. */
GVariant *boundary_list_covers(GVariant *boundary, bool part_will_do, GError **error);
