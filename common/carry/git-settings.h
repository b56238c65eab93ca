/* The user's global git configuration, as git itself reads it in a project: with each include, also
 * those that depend on the folder, the branch or the remote. Reading it runs nothing that it
 * names. */
#pragma once

#include "common/base/process.h"

/* `project` may be NULL. */
Started git_settings_ask(const char *project);
/* Each is "key\nvalue", or a key alone. NULL if git failed. */
GStrv git_settings_read(Started *git);
