/* Connects this process's standard descriptors and signals to a command's pipes, or its
 * terminal. */
#pragma once

#include "client/terminal/browser.h"
#include "common/base/text.h"
#include "common/wire/exec.h"

typedef struct {
    int near[EXEC_SESSION + 1]; /* -1 where nothing needs relaying */
    int far[EXEC_SESSION + 1];
    bool wants_terminal;
    bool wants_ssh_agent;
    bool is_bulk[EXEC_STDERR + 1]; /* the caller's end is a pipe, and much passes */
    Tail tails[EXEC_STDERR + 1];
    Browser browser;
} Relay;

/* With any of the three, it opens a session's socket too. */
bool relay_open(Relay *relay, bool terminal, bool ssh_agent, bool browser, GError **error);

/* Once `far` has been sent. Returns when the command has ended. `error` may not be NULL. */
bool relay_run(Relay *relay, bool with_signals, ExecReport *report, GError **error);

/* The end of the output and then of the errors, but for what passed in bulk. */
char *relay_last_output(const Relay *relay);

/* In its place: gives the command no input, and keeps up to 1 MiB of its output. */
void relay_collect(Relay *relay, GString *output, ExecReport *report);

/* After relay_open(), whatever that gave. */
void relay_clear(Relay *relay);
