#pragma once

#include "common/spec/spec.h"

/* Writes out each @list that the user has a file for. The daemon reads no user's files, and finds
 * the administrator's and the shipped lists itself. */
bool user_lists_expand(Spec *spec, const char *home, GError **error);
