/* What makes a draft the one that `run` uses: the project at its own path, and no provisioning. */
#pragma once

#include "client/create/draft.h"

typedef struct {
    gboolean read_only;
    gboolean review;
    gboolean fresh;
    GStrv readable, writable;
} OneOff;

void one_off_add_flags(OneOff *one_off, GOptionContext *parser);
/* Turns those flags into settings, before draft_load(). */
bool one_off_take_flags(const OneOff *one_off, Draft *draft, GError **error);
/* After draft_load(). */
bool one_off_shape(const OneOff *one_off, Draft *draft, GError **error);
/* A valid name, from the folder's own and a suffix. */
char *one_off_name(const char *prefix, const char *folder, const char *suffix);

void one_off_clear(OneOff *one_off);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OneOff, one_off_clear)
