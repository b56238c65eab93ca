/* What each running command's caller is told when the command ends. Any part of the keeper can add
 * to it, with no need to know of commands. */
#pragma once

#include "common/base/cleanup.h"

typedef struct Notes Notes;

/* One command's. */
typedef struct {
    char *command;
    bool is_check;
    GString *lines;      /* for exec_report_write() */
    GPtrArray *refusals; /* shown only if it fails */
} CommandNotes;

Notes *notes_new(void);
CommandNotes *notes_open(Notes *notes, const char *command, bool is_check);
void notes_close(Notes *notes, CommandNotes *own);

/* For every command. */
void notes_add(Notes *notes, const char *note);
/* For that command; or if it is NULL, for each that is not a health check. */
void notes_add_refusal(Notes *notes, const char *command, const char *note);
