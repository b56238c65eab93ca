/* The scanner's answers to git's shim. */
#pragma once

#include "common/wire/shim-protocol.h"
#include "helpers/scanner/scanner.h"

typedef struct {
    int fd;
    char *taken_apart;  /* the worktree or submodule that this git may delete; or NULL */
    GHashTable *grants; /* the versions of the host's protected files there */
} ShimClient;

/* shim-server.c */

/* Gives a descriptor that is readable when shim_serve() has work. */
int shim_listen(void);
void shim_serve(void);
bool shim_is_git_running(void);

/* shim-requests.c */

/* Gives an errno. `sentence` may get one for the user. */
int shim_handle(ShimClient *client, ShimRequest request, const char *inside, const char *target,
                char **sentence);
