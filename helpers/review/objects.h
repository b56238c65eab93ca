/* Commits made inside arrive as objects that git has checked. None of the layer's files in .git is
 * copied to the host. Until then git finds them through a folder that holds only links to objects,
 * so it reads none of the layer's alternates, grafts or commit graphs. */
#pragma once

#include "common/base/cleanup.h"

/* Until they are hidden again, git sees the layer's objects, and writes none to the host's. */
void objects_show(void);
void objects_hide(void);
/* A folder of objects that has those and the host's. */
char *objects_folder(void);
/* Checks and copies to the host what these commits need: an id on each line. */
bool objects_import(const char *ids, GError **error);
