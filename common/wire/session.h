/* The socket between a command's session leader, inside, and its caller: see Manager.ExecSession.
 * Each message is one byte, perhaps with a descriptor. */
#pragma once

#include "common/base/cleanup.h"

enum {
    SESSION_TERMINAL = 't',  /* with the terminal's master */
    SESSION_SSH_AGENT = 'a', /* with a listening socket */
    SESSION_STOPPED = 's',
    SESSION_CONTINUE = 'c', /* from the caller */
};

/* `fd` may be -1. */
bool session_send(int session, char word, int fd);
/* Gives 0 once the other side has gone. */
char session_receive(int session, int *fd);
