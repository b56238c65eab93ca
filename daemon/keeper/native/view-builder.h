/* Shared by the files that build a view. */
#pragma once

#include "daemon/keeper/native/mount-table.h"
#include "daemon/keeper/native/view.h"

/* In a private namespace, the scratch tmpfs covers this folder while the views are built. */
#define STAGE runtime_dir()
/* A path below it, never to be freed. */
static inline const char *stage_path(const char *name) {
    g_autofree char *path = g_build_filename(STAGE, name, NULL);
    return g_intern_string(path);
}
/* Where the layers are, once they are built. */
#define STAGED_IMAGE stage_path("image")
#define STAGED_REVIEW stage_path("review")
#define STAGED_PROJECT stage_path("review-lower")
/* In the covers' file system. */
#define EMPTY_COVER "empty-folder"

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
    GPtrArray *warnings;     /* its own, since two views may be built at once */
    int built[BUILT_FD_COUNT];
} Builder;

/* view.c */
int view_open_own_namespace(GError **error);
/* From the stage. The caller's thread ends up in the view, whose root is then read-only. */
bool view_fill(Builder *builder, GError **error);
/* In the view, once it has been checked. */
bool view_finish(Builder *builder, GError **error);

/* view-attach.c */
/* Chooses between root's file system ids and the owner's. */
void view_act_as_root(const Builder *builder, bool root);
/* Takes the ids of whoever owns what Cordon makes in that folder. */
void view_act_as_maker(const Builder *builder, int folder);
/* Whether it leads to PROJECT_LINK. */
bool view_is_project_link(int folder, const char *name);
/* Makes it if it is missing. Leaves the caller with the owner's ids. */
int view_open_mount_point(const Builder *builder, const char *destination, bool is_folder,
                          GError **error);
/* Tells the view's check which planned mount a tree is. `is_folder` may be NULL. */
bool view_note_origin(Builder *builder, int tree, bool *is_folder, GError **error);
/* Takes `tree`, which is -1 if making it has already set `error`. */
bool view_attach(Builder *builder, int tree, const char *destination, GError **error);
/* Binds one of the host's own paths, which only root can change. */
bool view_bind(Builder *builder, const char *path, const char *destination, TreeFlags flags,
               GError **error);
/* Puts a tree on the stage, and takes it as view_attach() does. */
bool layer_stage(int tree, const char *staged, const char *suffix, GError **error);

/* view-system.c */
bool view_add_system(Builder *builder, GError **error);
bool view_add_package_records(Builder *builder, GError **error);
bool view_add_etc(Builder *builder, GError **error);
bool view_add_proc(Builder *builder, GError **error);
bool view_add_dev(Builder *builder, GError **error);
bool view_add_links(Builder *builder, GError **error);
bool view_add_why_socket(Builder *builder, GError **error);
bool view_add_git_launcher(Builder *builder, GError **error);
/* Puts the launcher in the place of the system's git. */
bool view_cover_git(Builder *builder, GError **error);
/* view_bind() for each of `paths` that the host has, in its own place and read-only. */
bool view_bind_present(Builder *builder, const char *const *paths, GError **error);

/* Puts the image in the place of the root. */
bool view_add_image(Builder *builder, GError **error);
/* Behind a door the owner could write to Cordon's folders beside an image. Sets errno. */
bool view_seal_own_folders(const Builder *builder);

/* view-programs.c */
bool view_add_host_programs(Builder *builder, GError **error);

/* view-devices.c */
bool view_add_device(Builder *builder, const char *name, GError **error);

/* view-sys.c */
/* Makes the covers that the views share. */
bool view_stage_sys(const Views *views, GError **error);
bool view_add_sys(Builder *builder, GError **error);

/* view-host-path.c. Once all is mounted. A link that cannot be made is only a warning. */
bool view_link_host_path(Builder *builder, GError **error);

/* layers.c. Builds those that the plan has, on the stage. */
bool layers_build(const Plan *plan, const Views *views, int stage, GError **error);

typedef struct {
    char *lower, *upper; /* on the host */
    char *staged;
    GError *error;
} HomeOverlay;

/* Once their lower folders are staged. One that cannot be had gets an error. */
void layers_mount_over_home(const Plan *plan, const GPtrArray *overlays, int users);

/* home-layers.c. Fills `views->layered`. `stage` is the mount namespace that the caller is in. */
bool home_layers_build(const Plan *plan, Views *views, int stage, GError **error);

/* image-etc.c. For the image's root user, whose root the image is. */
#define AGENTS_PASSWD "/etc/.passwd-of-agent"
bool image_adapt(const Plan *plan, GVariant *files, GError **error);

/* view-check.c. Once the view is the root. `host` is the host's mount table. */
bool view_check(const Builder *builder, GPtrArray *host, GError **error);
