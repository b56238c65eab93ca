/* From a GUEST_SPAWN frame to a running command. */
#pragma once

#include "common/confine/spawn-body.h"

typedef struct {
    SpawnBody body;
    int fds[SLOT_COUNT]; /* by slot, or -1 */
} Start;

/* It points into the frame. False if that is not sound. */
bool start_read(const Frame *frame, Start *start);

/* For the command's first process. `folder` is an empty one, if it unpacks. `on_listener` gets the
 * descriptor on which its filter asks. */
_Noreturn void start_command(const Start *start, const char *folder, void (*on_listener)(int));

void drop_capabilities(void);
