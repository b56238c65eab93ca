#pragma once

#include "helpers/scanner/state/scan.h"

typedef struct Objects Objects;
/* It stays open until objects_close_all(). */
Objects *objects_open(const char *common);
void objects_close_all(void);
/* NULL unless the object is there, and has that hash. `type` gets its first letter, or for a tag
 * 'T'. */
GBytes *objects_read(Objects *objects, const char *id, char *type);
/* The id that a name such as HEAD stands for; or NULL. */
char *objects_resolve(Objects *objects, const char *name);
char *objects_id_of_blob(const Objects *objects, GBytes *bytes);
/* It has run out of time or memory, so that its answers mean nothing. */
bool objects_have_failed(const Objects *objects);
