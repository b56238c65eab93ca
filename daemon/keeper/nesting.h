/* Without sandbox.nesting, the filter asks the keeper about each new namespace. The answer is
 * always no, but a command that then fails can be told which setting it lacks. */
#pragma once

#include "common/base/dict-type.h"
#include "daemon/keeper/notes.h"

typedef struct Nesting Nesting;

/* Comes with the descriptor on which that command's filter asks. */
#define FILTER_LISTENER_FIELDS(F) F(TEXT, command, "command")
DICT_TYPE(FilterListener, filter_listener, FILTER_LISTENER_FIELDS)

Nesting *nesting_new(Notes *notes);
bool nesting_watch(Nesting *nesting, sd_event *loop, GError **error);
/* From a command's first process. */
void nesting_hand_over(const Nesting *nesting, const char *command, int listener);
