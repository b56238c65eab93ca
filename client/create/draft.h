/* What the verbs that make a workspace share: its settings, its owner, and making it. */
#pragma once

#include "client/connect/daemon.h"
#include "client/connect/pending.h"
#include "client/connect/remote.h"
#include "client/devcontainer/devcontainer.h"
#include "client/project/layers.h"
#include "client/project/project-file.h"
#include "client/project/project.h"
#include "client/ui/flags.h"
#include "common/base/account.h"
#include "common/base/process.h"
#include "common/plan/abilities.h"
#include "common/spec/spec.h"

/* See devcontainer-layer.h. */
typedef struct {
    bool is_offered; /* the verb has the flag */
    char *flag;      /* the file, "" for the project's own, or NULL without the flag */
    YamlNode *root;
    DevContainer *container;
    bool lacks_image;
    GHashTable *warned;
} DevContainerUse;

typedef struct {
    const char *name;
    gboolean force;

    gboolean quiet;
    const char *program; /* that it is made for, or NULL */
    Project project;     /* its file is read only if it is set */
    Layers layers;
    DevContainerUse devcontainer;
    Spec *spec;       /* all layers together */
    GPtrArray *table; /* of CarryRow, from then on */
    Account *caller;
    Account *owner;
    bool is_another_users; /* root's own are not, though another account owns them */
    Started git;           /* it reads the caller's settings while the rest is loaded */
    bool is_callers_own;   /* it is on a back end other than the daemon */
    Abilities lacking;     /* in that back end, on this machine */
    Remote workspace;      /* its path is set if it exists already */
    Pending expected;      /* the daemon prepares for a run while its spec is completed */
} Draft;

/* A parser for the settings. `flags` are the verb's own. */
GOptionContext *draft_flags_new(Draft *draft, const char *verb, const GOptionEntry *flags,
                                bool with_project);
#define FLAG_FORCE(draft)                                                                          \
    FLAG_SWITCH("force", 'f', &(draft)->force, "Apply the settings to a workspace that exists")

/* The project around the current folder. */
bool draft_find_project(Draft *draft, GError **error);
/* Settles the owner, reads the layers, and connects to the back end. */
bool draft_load(Draft *draft, GError **error);
bool draft_add_initializers(Draft *draft, GError **error);

/* Refuses a name that is taken, unless `force` is set. */
bool draft_look_for_existing(Draft *draft, GError **error);
/* Does those two, and asks about the project file. */
bool draft_confirm(Draft *draft, GError **error);
/* Adds what Cordon finds by itself, and makes `spec`. */
bool draft_complete(Draft *draft, GError **error);
/* Creates the workspace from `spec`, or applies `spec` to it, and follows its setup. */
bool draft_submit(Draft *draft, GError **error);
/* All four. */
bool draft_make(Draft *draft, GError **error);

/* Says that it is running. */
void draft_announce(const Draft *draft);
/* As the daemon knows it from this caller. */
char *draft_full_name(const Draft *draft);

void draft_clear(Draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)
