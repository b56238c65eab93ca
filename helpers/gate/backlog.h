/* Moves bytes from one socket to another, and holds what the second cannot take yet. A few
 * backlogs stay in pipes, uncopied; pipes are too scarce for thousands, so the rest use memory. */
#pragma once

#include <sys/types.h>

#include "common/base/cleanup.h"

typedef struct Pipe Pipe;

typedef struct {
    Pipe *pipe;
    GByteArray *bytes;
    size_t size; /* still to send: the end of `bytes`, or all that the pipe holds */
} Backlog;

/* These three return what read() or write() did. */

/* Into an empty backlog, by splice. Send it before filling another. */
ssize_t backlog_fill(Backlog *backlog, int from, size_t most);
/* Adds to `bytes`, where the caller can look at them. */
ssize_t backlog_read(Backlog *backlog, int from);
ssize_t backlog_send(Backlog *backlog, int to);

void backlog_clear(Backlog *backlog);
