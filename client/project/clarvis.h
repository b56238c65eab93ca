#pragma once

#include <glib.h>

/* The text of a project file with the guard and sandbox blocks of a Clarvis settings.json. It warns
 * of each setting there that it cannot carry over. */
char *clarvis_convert(const char *path, GError **error);
