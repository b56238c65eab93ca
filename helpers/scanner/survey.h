/* The long part of the first scan, done before a workspace is asked for.
 *
 * Most of a large tree is plain: no rule names anything in it, so all that a walk leaves there is a
 * watch on each folder. The survey adds those watches and notes the plain folders. It decides
 * nothing and writes nothing. The first scan comes later as it always does, and passes over each
 * plain folder in which nothing has happened since. */
#pragma once

#include "common/base/cleanup.h"

/* It has a watch, and no rule names it or anything below it. */
void survey_add_plain(const char *folder);
/* Just before the first scan. It takes all events so far. */
void survey_catch_up(void);
/* It holds only during that scan. */
bool survey_found_plain(const char *folder);
/* Afterwards, or if it cannot be relied on. */
void survey_discard(void);

/* Whether each change to that folder goes through this kernel, which can then tell of it. */
bool survey_can_rely_on(int folder);
