/* Each deals with something that a rule names, and that is no folder. */
#pragma once

#include "helpers/scanner/state/scan.h"

void named_take_secret(Found *found, const char *rule);
/* `top` is what gets protected: the file, or a folder that it is in. */
void named_take_protected(Found *found, const char *top, const char *rule);
void named_take_socket(const Found *found);
void named_take_set_id(const Found *found);
/* A link where a pattern expects a folder, as .claude is for .claude/settings.json. */
void named_take_linked_folder(Found *found);
/* Something that cannot be examined while the workspace runs, and so could be anything. */
void named_take_unexamined(const char *path);
