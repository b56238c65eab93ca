#pragma once

#include "common/base/content.h"
#include "helpers/scanner/state/scan.h"

void indexed_outdate(void);
bool indexed_is_outdated(void);
/* A reading that begins covers all that has changed so far. */
void indexed_set_being_read(bool is_now);
bool indexed_is_current(void);

/* Where the version of that file of the host's is kept. */
char *indexed_path(const char *path);
/* As of the last reading; no content if the file was not tracked. */
Content indexed_read(const char *path);
