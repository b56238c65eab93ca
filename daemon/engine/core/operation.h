/* An operation is a list of steps, and another to run if one of them fails. */
#pragma once

#include "daemon/engine/core/workspace.h"

typedef struct Operation Operation;

/* Called exactly once, perhaps at once. The workspace is valid only until it returns. */
typedef void (*OperationFunc)(void *data, Workspace *workspace, const GError *error);

/* Each step ends, at once or later, with one call to operation_next() or operation_end(). */
typedef void (*Step)(Operation *operation);

struct Operation {
    Workspace *workspace;
    const Step *steps;    /* the next one; the list ends with NULL */
    const Step *recovery; /* or NULL; a failure in it skips only the failed step */
    GError *error;        /* the first one */
    OperationFunc done;   /* or NULL */
    void *data;
    bool halts;            /* no other begins while workspace_is_unheard() */
    bool finishes_removal; /* no other begins on a workspace that has been removed */

    Spec *spec;
    Plan *plan;
    Record *old_record;
    GVariant *network;
    GVariant *probe;  /* only while the plan is made */
    GPtrArray *later; /* its submitter's */
    bool spec_is_swapped;
    bool was_running;
    bool only_starts; /* so it must end nobody's command */
};

void operation_submit(Operation operation);

/* `operation` is untyped so that this can be the callback of whatever the step waits for. */
void operation_next(void *operation, const GError *error);
/* The same, but it is no failure that a unit is not there. */
void operation_next_unless_missing(void *operation, const GError *error);
/* Nor that it is there already. */
void operation_next_unless_existing(void *operation, const GError *error);
void operation_end(Operation *operation);

/* Steps that more than one file uses. */
/* Makes `plan`, from `spec` if that is set and otherwise from the record's. */
void operation_make_plan(Operation *operation);
void operation_save_record(Operation *operation);
/* Goes back to `old_record`. With none, it ends the operation. */
void operation_restore_record(Operation *operation);
void operation_sync_folder(Operation *operation);
