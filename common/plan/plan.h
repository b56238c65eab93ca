/* A plan is what a workspace is allowed: a spec after policy, flat and complete. Planning reads
 * nothing but its arguments, so what is shown is what the keeper builds. */
#pragma once

#include "common/base/account.h"
#include "common/base/inside.h"
#include "common/plan/plan-network.h"
#include "common/plan/policy.h"
#include "common/spec/spec.h"

/* What MOUNT_SYSTEM shows. All but /usr are links into it, except on older machines. */
#define SYSTEM_PATHS "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"

typedef enum { VIEW_OWNER, VIEW_AGENT, VIEW_COUNT } View;

typedef enum {
    MOUNT_SYSTEM, /* the host's /usr */
    MOUNT_ETC,    /* Cordon's own files, and links to the rest of the host's */
    MOUNT_PROC,
    MOUNT_DEV,
    MOUNT_SCRATCH,   /* a folder of the workspace's one tmpfs */
    MOUNT_STORAGE,   /* a folder in Cordon's state: a home, a work folder or a volume */
    MOUNT_HOST,      /* the user's file or folder */
    MOUNT_PIN,       /* a folder that cannot be renamed */
    MOUNT_TOOLCHAIN, /* as MOUNT_HOST, but not scanned, and left out if it has gone */
    MOUNT_SOCKET,    /* one of the host's, attached again whenever it is replaced */
    MOUNT_COVERS,    /* what is mounted over hidden files, or a folder of it */
    MOUNT_LINKS,     /* to toolchains' programs */
    MOUNT_IMAGE,     /* an imported image, under a layer, as the root */
    MOUNT_LAYER,     /* one of the user's folders, with the private home taking its changes */
    MOUNT_SYS,       /* the CPUs, the memory and its own cgroup */
    MOUNT_TEMPORARY, /* a folder on disk, which a stop empties */
    MOUNT_DEVICE,    /* the nodes of an entry of `devices`, which is the source */
    MOUNT_KIND_COUNT,
} MountKind;

extern const char *const mount_kind_names[MOUNT_KIND_COUNT];

typedef struct {
    MountKind kind;
    char *source;
    char *destination;
    char *setting; /* the key that asked for it, or "" */
    bool read_only;
    bool in_view[VIEW_COUNT];
} PlanMount;

/* To a toolchain's program. */
typedef struct {
    char *target, *name;
} PlanLink;

typedef struct {
    char *source;
    char *destination; /* with a final slash, the source goes into it */
} PlanCopy;

typedef struct {
    char *name;
    char *install, *check; /* shell text */
    char *timeout;
} PlanInitializer;

typedef struct {
    char *id;
    char *name;
    bool is_one_off;   /* it is that of a `cordon run` */
    char *backend;     /* empty in an older plan, which is the daemon's */
    guint64 abilities; /* those that the back end has on this machine: see abilities.h */
    GStrv shortfalls;  /* the defaults that it cannot honour */
    Account *owner;
    char *image;
    uid_t image_owner; /* 0 for a shared image; only for planning */
    GStrv image_environment;
    bool sudo, sudo_is_implied;
    bool review; /* the project is under a layer */
    char *workdir;
    char *start_in;             /* empty in an older plan: see plan_start_folder() */
    GPtrArray *mounts;          /* of PlanMount, parents first */
    GStrv environment;          /* from the spec */
    GStrv passed;               /* the names of those that came from the caller's own */
    GStrv path;                 /* toolchains' folders */
    GPtrArray *links;           /* of PlanLink */
    GStrv carry;                /* the rows of the table that count; empty for none */
    GStrv agents;               /* their profiles' names */
    GStrv carry_env;            /* weaker than the spec's variables */
    GStrv carry_places;         /* the caller's variables that say where settings are */
    bool has_agent;             /* a run has no service, so nothing is carried for one */
    char *git_name, *git_email; /* empty for none */
    GStrv hide, show, protect;
    guint64 hidden_edition; /* see edition.h */
    char *ledger;           /* the scanner's folder */
    bool nesting;
    GStrv warnings;
    GVariant *network; /* see plan-network.h */
    char *stack;       /* empty for none */
    GStrv peers;
    Limits limits;
    Limits owner_limits;
    bool require_limits;
    double command_timeout;
    double idle_timeout;
    GPtrArray *copies;       /* of PlanCopy */
    GPtrArray *initializers; /* of PlanInitializer */
    GStrv setup;             /* arguments; empty for none */
    double setup_timeout;
    char *on_create, *on_start; /* empty for none */
    char *service_command;      /* empty for none */
    char *restart;
    char *health_check; /* empty for none */
    double health_interval;
    double health_timeout;
    double health_grace;
} Plan;

Plan *plan_make(const char *id, const char *name, const Spec *spec, const Account *owner,
                const Policy *policy, GError **error);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* They copy the strings. */
void plan_add_mount(Plan *plan, PlanMount mount);
void plan_add_link(Plan *plan, const char *target, const char *name);
void plan_add_copy(Plan *plan, const char *source, const char *destination);
void plan_add_initializer(Plan *plan, const char *name, const char *install, const char *check,
                          const char *timeout);

/* For the file that carries a plan to the keeper and the launcher. */
bool plan_save(const Plan *plan, const char *path, GError **error);
Plan *plan_load(const char *path, GError **error);

/* boundary.c: the Boundary and Limits properties. */
GVariant *plan_describe(const Plan *plan);
/* The first in two steps. The list is of BoundaryMount, and points into the plan. A brief one lacks
 * the agent's copies of the toolchains and caches, which can be half of all mounts. */
GPtrArray *plan_list_mounts(const Plan *plan, bool is_brief);
GVariant *plan_describe_with(const Plan *plan, const GPtrArray *rows);
GVariant *limits_describe(const Limits *limits);

/* The daemon has every ability, also for a plan that is older than the list. */
static inline bool plan_can(const Plan *plan, Abilities ability) {
    return !plan->backend || !*plan->backend || (plan->abilities & ability);
}

static inline bool plan_has_image(const Plan *plan) {
    return !g_str_equal(plan->image, HOST_IMAGE);
}

static inline bool plan_reviews(const Plan *plan, const PlanMount *mount) {
    return plan->review && mount->kind == MOUNT_HOST &&
           g_str_equal(mount->setting, keys[KEY_MOUNT_AT].name);
}

/* Where a command starts, unless its caller says. */
char *start_folder_of(const Spec *spec, const char *home);
static inline const char *plan_start_folder(const Plan *plan) {
    return *plan->start_in ? plan->start_in : plan->workdir;
}

/* Whether Cordon found it, among the user's toolchains, settings and caches. */
static inline bool plan_mount_is_carried(const PlanMount *mount) {
    return mount->kind == MOUNT_TOOLCHAIN || mount->kind == MOUNT_LAYER;
}

/* Where a view's home is on the host. */
const char *plan_stored_home(const Plan *plan, View view);
const char *plan_home(const Plan *plan, View view);
const char *plan_user(const Plan *plan, View view);

/* A command's whole environment. */
GStrv plan_environment(const Plan *plan, View view);
/* Takes that, and adds a caller's variables: an a{ss} or NULL. They give way to the spec's. */
GStrv plan_add_callers(const Plan *plan, GStrv environment, GVariant *variables);

bool plan_has_layer(const Plan *plan);
/* Whether the plan has any of the user's own files in it, which must then be scanned. */
bool plan_needs_scanner(const Plan *plan);
/* A plan with only the mounts of the scanner's view: each source at its own path, read-only. */
Plan *plan_for_scanner(const Plan *plan);
/* The mount that shows `destination` in a view. */
PlanMount *plan_mount_showing(const Plan *plan, View view, const char *destination);

/* Whether a path of the host's is in, or above, a place where keys are kept in that home. */
bool path_holds_keys(const char *home, const char *path);

/* Whether the owner may mount that canonical path. */
bool plan_check_mount_source(const Account *owner, const char *source, bool read_only,
                             GError **error);

/* For the files that make a plan. */
Plan *plan_new(void);
void plan_warn(Plan *plan, const char *warning);
bool plan_carry(Plan *plan, const Spec *spec, const Policy *policy, GError **error);
GStrv plan_variables(const Spec *spec, KeyId id);
bool plan_mounts(Plan *plan, const Spec *spec, const Policy *policy, GError **error);
