/* What is stored about a workspace, in WORKSPACES_DIR/<id>/record. */
#pragma once

#include "common/base/dict-type.h"
#include "daemon/engine/core/host.h"

typedef enum {
    SETUP_NONE,
    SETUP_RUNNING,
    SETUP_DONE,
    SETUP_FAILED,
    SETUP_INTERRUPTED,
    SETUP_STATE_COUNT
} SetupState;

extern const char *const setup_state_names[SETUP_STATE_COUNT];

typedef struct {
    char *id;
    char *name;
    uid_t owner;
    char *owner_name;
    Spec *spec;
    SetupState setup;
    char *setup_error;
    GVariant *initializers; /* a{sv}: by name, (ss) of its state and its digest */
    char *holder;           /* what a throwaway ends with, as throwaway.h has it; otherwise NULL */
    /* As planned when the spec was stored; only shown, while the workspace is stopped. */
    GVariant *boundary;
    GVariant *limits;
    GStrv shortfalls;  /* or NULL */
    Abilities lacking; /* in its back end */
} Record;

/* Takes `spec`. Setup is marked as running, so that a crash from here on shows. */
Record *record_new(const Plan *plan, Spec *spec);
void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

GVariant *record_to_variant(const Record *record);
Record *record_from_variant(const char *id, GVariant *dict, GError **error);

/* Whatever has a `done` is on the disk by then: see disk.h. */
void record_save(const Record *record, DoneFunc done, void *data);
/* The same for a new workspace, in two steps. A throwaway's reaches the disk only after the second,
 * with nobody waiting: it has nothing to lose, and is needed only to clear up after it. */
void record_begin(const Record *record, DoneFunc done, void *data);
void record_finish(const Record *record);
Record *record_load(const char *id, bool *removed, GError **error);

/* What a snapshot's record has beside a workspace's. */
#define SNAPSHOT_STAMP_FIELDS(F) F(TEXT, label, "label") F(UINT64, time, "time")
DICT_TYPE(SnapshotStamp, snapshot_stamp, SNAPSHOT_STAMP_FIELDS)

/* A folder of files carries its record while it is put in a workspace's place, so that one rename
 * changes both. `label` is a snapshot's, or "". */
void record_save_in(const Record *record, const char *folder, const char *label, DoneFunc done,
                    void *data);
/* Then this makes it the workspace's own. Loading does so too. */
bool record_take_from_files(const char *id, GError **error);

/* The folder that holds its snapshots, each such a folder of files. */
char *record_snapshots_path(const char *id);

/* What a change of settings keeps of how setup went. */
void record_copy_setup(Record *record, const Record *from);
/* If it says that setup is running. */
void record_mark_interrupted(Record *record, const char *why);

/* Marks the workspace as removed, in a way that needs no free space. */
bool record_retire(const char *id, GError **error);

/* After that, or after record_take_from_files(), to make it last. */
void record_sync_folder(const char *id, DoneFunc done, void *data);

/* Removes what is left once the owner's files are gone. */
bool record_erase(const char *id, GError **error);
