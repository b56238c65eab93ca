/* What the two files of the back ends podman and docker share. */
#pragma once

#include "client/backends/instance.h"

/* container-remote.c: an engine that does not have the client's files gets copies, in volumes. */
bool engine_is_remote(const Backend *backend);
/* Adds a --mount for each, making and filling those that are new. */
bool volumes_add(GStrvBuilder *argv, const Instance *instance, GError **error);
/* Those that are this workspace's alone. */
bool volumes_remove(const Instance *instance, GError **error);

/* For a local engine too. Quoted as the engines' CSV needs. */
void mount_add(GStrvBuilder *argv, const char *type, const char *source, const char *destination,
               bool read_only);
