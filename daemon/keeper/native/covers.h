/* Mounts what the scanner asks for over the user's files, wherever a view shows them. The scanner's
 * list is untrusted: it can only put the owner's own cover files in a mounted folder, make
 * something there read-only, and take those covers away again. */
#pragma once

#include "daemon/keeper/native/core.h"

typedef struct Covers Covers;

Covers *covers_new(const Keeper *keeper);
/* `list` is that of a ScanCovers, and may be NULL. */
bool covers_apply(Covers *covers, GVariant *list, GError **error);
