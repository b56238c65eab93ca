/* One namespace of one cluster, through the user's own kubectl, so that every way to log in works.
 * Whatever it answers is untrusted. */
#pragma once

#include "common/base/json-path.h"
#include "common/spec/far.h"
#include "daemon/keeper/drivers/far-client.h"

#define ID_LABEL "cordon.id"
#define OWNER_LABEL "cordon.owner"
#define STACK_LABEL "cordon.stack"

typedef struct {
    Spec *settings; /* with the context and the namespace, even if the user named neither */
    Client kubectl;
    char *owner; /* a label's value that stands for the user, on whichever machine */
} Cluster;

/* This process's one. */
extern Cluster cluster;

typedef enum { OWNER_UNNEEDED, OWNER_AS_KNOWN, OWNER_AFRESH /* which proves the login */ } OwnerUse;

/* Before anything else here. */
bool cluster_open(OwnerUse use, GError **error);
/* A runtime file for something that has been learned about this namespace. */
char *cluster_note_path(const char *name);

/* Gives what it printed, which is to be JSON or nothing; the latter is a JSON null. */
json_t *kubectl(const char *const *words, GError **error);
/* For when only success matters. `input` is for `-f -`, or NULL. */
bool kubectl_do(const char *const *words, const json_t *input, GError **error);
/* A JSON null if there is none. */
json_t *kubectl_get(const char *kind, const char *name, GError **error);
/* A list, whose `items` have that label. */
json_t *kubectl_select(const char *kinds, const char *label, const char *value, GError **error);
/* Gives the object as the cluster has made it. */
json_t *kubectl_create(const json_t *object, GError **error);
bool kubectl_apply(const json_t *object, GError **error);
bool kubectl_patch(const char *kind, const char *name, const char *patch, GError **error);
/* It waits until they have gone. */
bool kubectl_delete(const char *kinds, const char *name, GError **error);
/* Forgets the error, and gives true, if the cluster's reason was this one, as in "(NotFound)". */
bool kubectl_forgive(const char *reason, GError **error);

/* Follows the pods that have a label. */
typedef struct {
    Stream stream;
    GString *unread;
} Watch;

bool watch_start(Watch *watch, const char *label, const char *value, GError **error);
/* NULL with no error if no event came in time. */
json_t *watch_next(Watch *watch, int milliseconds, GError **error);
void watch_end(Watch *watch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Watch, watch_end)
