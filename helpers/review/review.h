/* What all parts of cordon-review share: the project, the layer's folder and the list of changes.
 * The layer's folder is the current one, and holds:
 *   upper/     the overlay's changes, which are the workspace's to choose
 *   base       each of the project's files, as the workspace found it
 *   base-refs  the same for the repository's refs
 *   frozen     a digest of the refs and the index that the workspace was given */
#pragma once

#include "common/wire/file-stream.h"
#include "helpers/review/below.h"

#define BASE "base"
#define BASE_REFS "base-refs"
/* Relative to the layer's folder, and emptied at each start. */
#define SCRATCH "scratch"

typedef enum {
    CLASS_PLAIN,
    CLASS_IGNORED,    /* by the host's own rules for git */
    CLASS_RUNS_LATER, /* on the host */
    CLASS_PROTECTED,  /* and so applied only by name */
    CLASS_HISTORY,    /* in the project's .git; it arrives as commits */
} ChangeClass;

typedef struct {
    char *path;
    mode_t before, after; /* 0 where there is nothing */
    guint64 size;         /* after */
    Stamp hosts;          /* when it was compared */
    bool host_changed;    /* since the base */
    const char *conflict; /* why only --force applies it; or NULL */
    char *source;         /* of its content, from the layer's folder; NULL for the layer's file */
    ChangeClass class;
    size_t top_length; /* of the start of the path that gave it its class */
    bool is_selected;
    bool is_too_large;   /* for the patch */
    bool stays_in_git;   /* a commit holds it, and the host's tree does not get it */
    bool is_settled;     /* applied or discarded */
    const char *refusal; /* why it was not applied; or NULL */
} Change;

typedef struct {
    const char *workspace;
    const char *project_path;
    int project, upper;
    bool is_repository;
    bool force;
    GPtrArray *changes; /* of Change: a folder before what is in it */
} Review;

extern Review review;

bool open_project(const char *path, GError **error);

bool make_scratch(GError **error);
bool empty_scratch(GError **error);
/* Takes a file or folder of the layer's out of the way, if it is there. Sets errno on failure. */
bool move_to_scratch(int folder, const char *name);

void change_free(void *change);
bool change_is_wanted(const Change *change);
void change_refuse(Change *change, const char *why);
/* The folder that its new content is below, and its path there. */
int change_source(const Change *change, const char **path);
