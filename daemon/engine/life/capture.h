/* A command that the daemon itself waits for: a check, a step of setup, or Workspace.Run. Its
 * output is opaque bytes, of which only the end is kept. */
#pragma once

#include "common/wire/exec.h"
#include "daemon/engine/core/workspace.h"

typedef struct {
    size_t characters; /* how much of the output's end to keep */
    void (*on_output)(void *data, const void *bytes, size_t size); /* or NULL */
    /* The capture is freed after this returns. Cordon's notes on the command end `output`. */
    void (*on_done)(void *data, const ExecReport *report, const char *output);
    void *data;
    int socket; /* for the command's descriptor 3; 0 for none */
} CaptureSink;

Capture *capture_start(Workspace *workspace, KeeperExec request, CaptureSink sink, GError **error);

/* Kills the command, with no further call to the sink. */
void capture_free(Capture *capture);
