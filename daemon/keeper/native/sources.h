/* A mount stays with its source when the host moves that away, or puts another at its path. A
 * single file or socket is then attached again. With a folder, commands are refused, since they
 * would write where the user no longer looks. */
#pragma once

#include "daemon/keeper/native/core.h"

typedef struct Sources Sources;

Sources *sources_new(const Keeper *keeper);
/* Once all views are built. From then on, a socket is attached as soon as it appears. */
bool sources_watch(Sources *sources, GError **error);
/* Attaches each single file or socket that the host has replaced. */
void sources_refresh_files(Sources *sources);
/* Fails if a mounted folder is no longer the one that the host has at its path. */
bool sources_check_folders(Sources *sources, GError **error);
