/* The steps from a new child to its command, for root's programs and for the guest alike. They need
 * only the C library. One that fails says why, and ends the child. */
#pragma once

#include "common/confine/leader.h"

/* Where a command finds the source of a copy, and a session's leader its socket. */
enum { KEPT_FD = 3 };

/* The namespaces of a command, in the order in which it joins them. */
enum { JOIN_DOOR, JOIN_IPC, JOIN_UTS, JOIN_NET, JOIN_VIEW, JOIN_USERS, JOIN_COUNT };

typedef struct {
    char **argv;
    char **environment;
    const char *cwd;
    const Session *session; /* or NULL */
    bool relayed;           /* see output-relay.h */
    const void *input;      /* for a relayed one; or NULL */
    size_t input_size;
} Program;

void launch_set_oom_score(int oom_score);
/* Gives it these standard descriptors, and a session. */
void launch_reset(const int stdio[3]);
/* It skips each that is -1. */
void launch_join(const int namespaces[JOIN_COUNT]);
/* From a file of filter_compile(). Gives the descriptor on which the filter asks, or -1. */
int launch_load_filter(int file, bool asks);
/* `kept` becomes KEPT_FD, unless it is -1. `spared` stays where it is, if that is above KEPT_FD. */
void launch_close_the_rest(int kept, int spared);
/* Until the keeper has written a count to that eventfd or socket, which it then closes. */
void launch_wait(int start_signal);
_Noreturn void launch_program(const Program *program);
