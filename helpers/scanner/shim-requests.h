#pragma once

#include "common/wire/shim-protocol.h"
#include "helpers/scanner/state/scan.h"

typedef struct {
    int fd;
    char *taken_apart;  /* the worktree or submodule that this git may delete; or NULL */
    GHashTable *grants; /* the versions of the host's protected files there */
} ShimClient;

/* Gives an errno. `sentence` may get one for the user. */
int shim_handle(ShimClient *client, ShimRequest request, const char *inside, const char *target,
                char **sentence);
