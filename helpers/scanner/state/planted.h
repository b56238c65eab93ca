#pragma once

#include "helpers/scanner/state/scan.h"

typedef enum { PLANTED_UNDECIDED, PLANTED_HARMLESS, PLANTED_REPORTED } PlantedState;

typedef struct {
    Folder folder; /* that it is in; its path is `parent` */
    char *parent;
    char *top;
    const char *rule;
    bool is_certain;
    bool is_only_hidden; /* the workspace may have secrets of its own, and is not reported */
    bool was_covered;    /* so part of what it holds may be the host's */
    PlantedState state;
    char *version;
} Planted;

/* `top` is the file, or the protected folder that it is in. */
void planted_mark(const Found *found, const char *top, const char *rule, bool is_certain);
void planted_mark_hidden(const Found *found, const char *rule);
void planted_mark_unexamined(const char *path);
void planted_unmark(const char *path);
void planted_forget(const char *path);
/* After a change to a worktree's record, to which they may lead. */
void planted_doubt_pointers(void);
bool planted_is_undecided(const char *path);

Planted *planted_find(const char *path);
/* `reported_version` is NULL unless the user is to be warned of it. */
void planted_set_state(Planted *each, PlantedState state, const char *reported_version);
/* All of them, if any may need a new decision since the last call; or NULL. */
GPtrArray *planted_take_paths(bool *doubts_pointers);
/* Brings the notices up to date. */
void planted_tell(void);
bool planted_are_waiting(void);
