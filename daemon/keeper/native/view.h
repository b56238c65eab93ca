/* A view is a mount namespace: what the owner, or the agent, sees. */
#pragma once

#include "common/base/host-paths.h"
#include "common/confine/tree.h"
#include "common/plan/plan.h"
#include "daemon/keeper/native/mount-table.h"

/* Beside the workspace's own, if the plan needs one. */
enum { SCANNERS_VIEW = VIEW_COUNT };

/* User namespaces; each is -1 unless the plan needs it. */
typedef struct {
    int root;          /* see tree_from_host() */
    int image;         /* the owner's commands run in it */
    int without_image; /* with sudo, for the mounts that the user must be able to clean up */
    int review;        /* its layer is mounted from there */
} IdMaps;

typedef struct {
    IdMaps maps;
    GPtrArray *warnings;
    bool (*on_built)(int view, int namespace, void *data);
    void *data;
} Views;

/* Leaves the caller in the agent's view, with the owner's ids. */
bool views_build(const Plan *plan, const Account *init, Views *views, GError **error);

/* For the view that the caller is in. */
bool view_resize_scratch(guint64 memory, GError **error);

/* Keeps a folder from being renamed in this view. `covers` is COVERS_DIR. */
bool view_pin(int covers, int folder, GError **error);

/* With sudo, it makes a writable tree refuse files that any of the image's users would own. */
bool view_keep_from_sudo(const IdMaps *maps, const PlanMount *mount, int tree, GError **error);

/* The rest is shared by the files that build a view. */

/* In a private namespace, the scratch tmpfs covers this folder while the views are built. */
#define STAGE RUNTIME_DIR
/* Where the layers are, once they are built. */
#define STAGED_IMAGE STAGE "/image"
#define STAGED_REVIEW STAGE "/review"
#define STAGED_PROJECT STAGE "/review-lower"

typedef struct {
    const Plan *plan;
    GPtrArray *mounts;
    Views *views;
    const Account *init;
    View view;
    int scratch;
    int root;
    dev_t root_device;
    dev_t image_device; /* or 0 */
    const PlanMount *current;
    GHashTable *by_mount_id; /* of PlanMount */
} Builder;

/* view.c. Takes `tree`, which is -1 if making it has already set `error`. */
bool view_attach(Builder *builder, int tree, const char *destination, GError **error);

/* view-stage.c. Leaves the caller in a new mount namespace, with STAGE covered. */
bool view_make_stage(const Plan *plan, GError **error);

/* view-system.c */
bool view_add_system(Builder *builder, GError **error);
bool view_add_etc(Builder *builder, GError **error);
bool view_add_proc(Builder *builder, GError **error);
bool view_add_dev(Builder *builder, GError **error);
bool view_add_links(Builder *builder, GError **error);
bool view_add_git_launcher(Builder *builder, GError **error);
/* Puts the launcher in the place of the host's git. */
bool view_cover_git(Builder *builder, GError **error);
/* Binds one of the host's own paths, which only root can change. */
bool view_bind(Builder *builder, const char *path, const char *destination, TreeFlags flags,
               GError **error);

/* Puts the image in the place of the root. */
bool view_add_image(Builder *builder, GError **error);

/* layers.c. Builds those that the plan has, on the stage. */
bool layers_build(const Plan *plan, const IdMaps *maps, GError **error);

/* image-etc.c. For the image's root user, whose root the image is. */
#define AGENTS_PASSWD "/etc/.passwd-of-agent"
bool image_adapt(const Plan *plan, GVariant *files, GError **error);

/* view-check.c. Once the view is the root. */
bool view_check(const Builder *builder, MountTable *host, GError **error);
