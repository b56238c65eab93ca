/* cordon --host: drives the Cordon on another machine through the user's own ssh. */
#pragma once

#include "common/spec/spec.h"

/* ssh-connection.c */
typedef struct {
    char *folder; /* what is kept about this host */
    char *url;
    char *target;
    GStrv ssh; /* the command, with its options and without the target */
    bool is_new;
} Connection;

/* Returns once the shared connection is up. */
bool connection_open(Connection *connection, const char *url, GError **error);
/* ssh's command line for these words, as flags and then the target. `script` may be NULL. */
GStrv connection_command(const Connection *connection, const char *const *flags,
                         const char *script);
/* Shell text that runs cordon there, in `folder` unless that is NULL. */
char *remote_script(const char *folder, char **arguments);
/* Makes this machine's loopback show exactly the ports that are published there, and notes the
 * names of the workspaces there. */
void connection_refresh(const Connection *connection);

/* ssh-copy.c: a project's copy on the host. */
typedef struct {
    char *name;
    char *project;
    char *there; /* relative to the home */
    char *record;
    Spec *flags;        /* those that hide or protect */
    GHashTable *common; /* a set of the paths that both sides had at the last transfer */
} Copy;

/* With `project` it may be a new one; without, it must exist. With no `name`, the current
 * folder's. */
Copy *copy_open(const Connection *connection, const char *name, const char *project,
                GError **error);
bool copy_save(const Copy *copy, GError **error);
