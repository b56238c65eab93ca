/* The long part of the first scan, which can be done before a workspace is asked for.
 *
 * Most of a large tree is plain: no rule names anything in it, so all that a walk leaves there is a
 * watch on each folder. The survey adds those watches and notes the plain folders. It decides
 * nothing and writes nothing. The first scan comes later as it always does, and passes over each
 * plain folder in which nothing has happened since. */
#pragma once

#include <sys/inotify.h>

#include "common/base/cleanup.h"

typedef struct {
    int watch;
    bool is_plain; /* no rule names it or anything below it */
    char path[];
} Surveyed;

/* Once it has that watch, as has each folder above it. NULL if that watch is another path's too,
 * and so would tell too little. */
Surveyed *survey_add(const char *folder, int watch);
bool survey_found_plain(const char *folder);
/* Every event must come by here, for as long as the survey is kept. */
void survey_take_event(const struct inotify_event *event);
/* Before the first scan, it takes all events so far. */
void survey_catch_up(void);
void survey_discard(void);

size_t survey_size(void);
void survey_each(void (*take)(const Surveyed *folder, void *data), void *data);

/* Whether each change to that folder goes through this kernel, which can then tell of it. */
bool survey_can_rely_on(int folder);
