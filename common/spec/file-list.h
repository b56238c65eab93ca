/* data/file-list, compiled in: the scanner's view has no data folder, and every start needs it. */
#pragma once

typedef enum { FILES_HIDE, FILES_PROTECT, FILES_FLAG, FILES_LIST_COUNT } FileListKind;

typedef struct {
    FileListKind kind;
    unsigned edition;       /* the first that has it; 1 for all but what is hidden */
    const char *pattern;    /* NULL ends the table */
    const char *exceptions; /* patterns, between spaces, for paths that this one passes over */
} FileListEntry;

/* Later editions come first. */
extern const FileListEntry file_list[];
/* The newest. */
extern const unsigned file_list_edition;
