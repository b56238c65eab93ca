/* cordon cp. The files cross as a tar stream, to or from tar inside the workspace. */
#pragma once

#include "common/base/error.h"
#include "common/base/libarchive.h"
#include "common/plan/boundary.h"
#include "common/spec/file-rules.h"

static inline bool fail_to_copy(Archive *archive, const char *path, GError **error) {
    return fail_archive(archive, path, error) || context(error, "cannot copy");
}

/* workspace.c. With --host, its paths are those of another machine. */
typedef struct {
    char *name;
    GPtrArray *mounts; /* those that the copy sees */
    Boundary boundary;
    FileRules *rules;
    GHashTable *covers; /* the state of each, by path */
    /* The same folder on the workspace's machine and on this one; NULL if they share none. */
    char *there, *here;
} Workspace;

/* It must be running. `name` may be NULL. */
bool workspace_load(Workspace *workspace, const char *name, bool as_agent, GError **error);
void workspace_clear(Workspace *workspace);
/* The host's file that a path inside shows, or NULL. `mounted` gets the top of its mount. */
char *workspace_origin(const Workspace *workspace, const char *inside, const char **mounted);
/* Each gives NULL for a path that the other machine lacks. */
char *workspace_path_here(const Workspace *workspace, const char *there);
char *workspace_path_there(const Workspace *workspace, const char *here);

/* One copy. Both paths are absolute, and name what is copied, not its folder. */
typedef struct {
    Workspace workspace;
    char *inside, *outside;
    bool has_covers;  /* a remote engine and the back end local mount none */
    bool is_renamed;  /* the user has given the copy a name of its own */
    bool is_in_place; /* the two are one file or folder, through a mount */
    bool overlaps;    /* what is written outside would show in what is being read inside */
} Copying;

/* objections.c: what must not cross. */
typedef struct {
    const char *reason; /* NULL if it may */
    char *fix;
    char *original;      /* a file of this machine's: if the entry equals it, all is well */
    bool is_destination; /* and then there is nothing to write */
} Objection;

void objection_clear(Objection *objection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Objection, objection_clear)
/* `below` is the entry's path from the top of the copy, and "" for that itself. */
Objection object_to_copy_out(const Copying *copying, const char *below, ArchiveEntry *entry);
Objection object_to_copy_in(const Copying *copying, const char *below);
/* A warning; but an error for the top, since then nothing is copied. */
bool objection_report(const Objection *objection, const char *path, bool is_top, GError **error);

/* pack.c. Writes the copy's outside under the name `top`. */
bool pack(const Copying *copying, const char *top, int to, GError **error);
guint64 pack_measure(const char *source);

/* staging.c. A file is written under a temporary name, and then renamed. One that replaces another
 * waits for the copy's end: tar fills a file that it fails to read with zeros, and says so only by
 * its status. */
typedef struct {
    int destination; /* a folder */
    GPtrArray *waiting;
} Staging;

char *staging_name(void);
/* `temporary` is in `folder`, which holds `path`. It is removed on failure. */
bool staging_add(Staging *staging, int folder, const char *temporary, const char *path,
                 GError **error);
bool staging_commit(Staging *staging, GError **error);
/* Removes what still waits. */
void staging_clear(Staging *staging);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Staging, staging_clear)

/* unpack.c. Makes the stream's one file or folder `top`, in the staging's destination. */
bool unpack(const Copying *copying, int from, Staging *staging, const char *top, GError **error);

/* progress.c: a bar on a terminal's stderr, for a large copy. */
void progress_begin(guint64 total);
/* The present entry's `size` bytes, to an archive or else to a file. A file keeps holes. */
bool progress_copy(Archive *from, gint64 size, Archive *to, int file, const char *path,
                   GError **error);
void progress_advance(guint64 size);
void progress_end(void);
