/* The caller's terminal, while a command has one of its own inside. */
#pragma once

#include "common/base/cleanup.h"

/* Whether stdin and stdout are a terminal, with this process in its foreground. In a pipeline the
 * terminal is left to the others. */
bool terminal_is_available(void);

/* Makes it raw, and keeps `master` at its size. It is put back however this process ends. */
bool terminal_take(int master, GError **error);
/* For noticing modes, such as the other screen, that a killed program would leave on. */
void terminal_watch_output(const char *bytes, size_t size);
/* Only just after the suspend key may a command that stops take this process with it. */
void terminal_watch_input(const char *bytes, size_t size);
/* False while this process is in the background, and must leave the keys to others. */
bool terminal_may_read(void);
/* Stops this process's group, as that key would, and returns when it goes on. */
void terminal_suspend(void);
void terminal_release(void);

/* For when the caller's terminal has hung up, so that the one inside can too: a shell may miss the
 * signal alone. False if there is none inside. */
bool terminal_let_go(void);
