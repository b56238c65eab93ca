#pragma once

#include "helpers/scanner/state/scan.h"

/* Before its covers are forgotten. */
void renames_note_gone(const char *path);
void renames_note_from(const char *path, guint32 cookie);
void renames_note_to(const char *path, guint32 cookie);
void renames_lift_covers(void);
