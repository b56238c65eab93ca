/* podman and docker, through their CLIs. A container is made at each start, since nothing but its
 * mounts can be written.
 *
 * If the engine lets the guest make a user namespace, that is a door, and the keeper builds the
 * views from the container's root. Otherwise the engine mounts the files, or gets copies. */

#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/confine/etc.h"
#include "daemon/keeper/drivers/container-mounts.h"
#include "daemon/keeper/drivers/container-remote.h"
#include "daemon/keeper/drivers/container-run.h"
#include "daemon/keeper/drivers/door-stack.h"
#include "daemon/keeper/drivers/door.h"
#include "daemon/keeper/drivers/drivers.h"
#include "daemon/keeper/drivers/far-copy.h"

typedef struct {
    Container container;
    bool is_rootless_docker;
    GHashTable *mounted; /* see mounts_add(); or NULL */
} State;

/* Words: the cgroup controllers that it has, and for Docker its security options. */
static char *describe_engine(const char *engine, GError **error) {
    const char *format =
        is_podman(engine)
            ? "{{range .Host.CgroupControllers}}{{.}} {{end}}"
            : "{{if .ServerErrors}}error {{.ServerErrors}}{{else}}{{if .CPUCfsQuota}}cpu "
              "{{end}}{{if .MemoryLimit}}memory {{end}}{{if .PidsLimit}}pids {{end}}"
              "{{.SecurityOptions}}{{end}}";
    g_autofree char *info =
        process_check((Process){ARGV(engine, "info", "--format", format)}, error);
    if (info && !g_str_has_prefix(info, "error "))
        return g_steal_pointer(&info);
    if (info)
        error_set(error, ERROR_FAILED, "docker failed: %s", info + strlen("error "));
    (*error)->code = ERROR_UNAVAILABLE;
    return NULL;
}

static bool says_rootless(const char *description) {
    return strstr(description, "name=rootless");
}

/* Rootless Docker shows the user's files as root's, and cannot map them to the user's ids. */
static void add_user(GStrvBuilder *flags, const State *state, const Account *owner) {
    bool as_root = state->is_rootless_docker;
    g_autofree char *user =
        g_strdup_printf("--user=%u:%u", as_root ? 0 : owner->uid, as_root ? 0 : owner->gid);
    g_strv_builder_add(flags, user);
    if (is_podman(state->container.engine))
        add_words(flags, "--http-proxy=false", id_mapping_flag(state->container.engine));
}

/* podman has a limit by default, and fails for it where it has no controller. */
static void add_no_limits(GStrvBuilder *flags, const char *engine) {
    if (is_podman(engine))
        g_strv_builder_add(flags, "--pids-limit=-1");
}

/* An engine's own filter refuses the guest its namespaces, and would answer a command before
 * Cordon's filter could name the call. Each command gets that one, which is the stricter. */
static bool open_door(State *state, GStrvBuilder *flags, const char *image, const Account *owner,
                      int door[DOOR_FD_COUNT], GError **error) {
    /* The kernel lets a namespace map its parent's uid 0 only with this capability. */
    add_words(flags, "--security-opt=seccomp=unconfined",
              state->is_rootless_docker || owner->uid == 0 ? "--cap-add=SETFCAP" : NULL);
    return container_start(&state->container, flags, image, error) &&
           (state->container.guest_pid ||
            fail(error, ERROR_UNAVAILABLE, "the engine runs containers on another kernel")) &&
           guest_open_door(state->container.guest, (GuestIds){owner->uid, owner->gid}, door, error);
}

/* With an empty image, since no workspace has named one. The namespaces outlast the container. */
static bool try_door(const char *engine, bool is_rootless_docker, Probe *found, GError **error) {
    static const char empty_archive[1024];
    auto_fd archive = file_in_memory(empty_archive, sizeof empty_archive);
    g_autofree char *image =
        process_check((Process){ARGV(engine, "import", "-"), .input_fd = archive}, error);
    if (!image)
        return false;
    g_autofree char *id = id_new();
    g_autofree char *name = g_strconcat("trial-", id, NULL);
    g_autofree char *folder = runtime_path(name, NULL);
    Keeper keeper = {id};
    const Account caller = {geteuid(), getegid()};
    State state = {{engine, id, folder, .guest = guest_new(&keeper)}, is_rootless_docker};
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    add_user(flags, &state, &caller);
    add_no_limits(flags, engine);
    g_strv_builder_add(flags, "--network=none");
    auto_fd_pair door[DOOR_FD_COUNT] = {-1, -1};
    bool is_open = open_door(&state, flags, image, &caller, door, error);
    container_stop(&state.container);
    guest_free(state.container.guest);
    process_succeeds((Process){ARGV(engine, "rmi", image)}, NULL);
    rmdir(folder);
    Probe behind = {found->abilities & ABILITIES_OF_DOOR, found->reasons};
    if (!is_open || !door_probe(&behind, door[DOOR_USERS], error))
        return false;
    found->abilities &= behind.abilities | ~ABILITIES_OF_DOOR;
    return true;
}

static bool probe(const Driver *driver, Probe *found, GError **error) {
    g_autofree char *description = describe_engine(driver->name, error);
    if (!description)
        return false;
    if (!controllers_suffice(description))
        probe_lacks(found, ABILITY_LIMITS,
                    "the engine lacks the cgroup controllers cpu, memory and pids");
    g_autoptr(GError) cause = NULL;
    if (engine_is_remote(driver->name))
        probe_lacks(found, ABILITY_MOUNTS | ABILITY_TOOLS | (ABILITIES_OF_DOOR & ~ABILITY_REVIEW),
                    "the engine is on another machine");
    else if (!try_door(driver->name, says_rootless(description), found, &cause))
        probe_lacks(found, ABILITIES_OF_DOOR, g_strdelimit(cause->message, "\n", ' '));
    return true;
}

G_GNUC_PRINTF(2, 3) static void add_flag(GStrvBuilder *flags, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *flag = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add(flags, flag);
}

static GStrvBuilder *flags_for(const State *state, const Plan *plan) {
    enum { PERIOD_MICROSECONDS = 100000 };
    GStrvBuilder *flags = g_strv_builder_new();
    add_user(flags, state, plan->owner);
    add_flag(flags, "--network=%s", network_is_private(plan->network) ? "none" : "host");
    add_flag(flags, "--hostname=%s", plan->name);
    add_flag(flags, "--label=cordon.workspace=%s", plan->name);
    if (!plan_can(plan, ABILITY_LIMITS)) {
        add_no_limits(flags, state->container.engine);
        return flags;
    }
    /* As a quota, since Docker refuses --cpus above what the machine has. */
    add_flag(flags, "--cpu-period=%d", PERIOD_MICROSECONDS);
    add_flag(flags, "--cpu-quota=%.0f", plan->limits.cpus * PERIOD_MICROSECONDS);
    add_flag(flags, "--memory=%" G_GUINT64_FORMAT, plan->limits.memory);
    add_flag(flags, "--memory-swap=%" G_GUINT64_FORMAT, plan->limits.memory);
    add_flag(flags, "--pids-limit=%" G_GUINT64_FORMAT, plan->limits.tasks);
    return flags;
}

/* The image's own, with nothing that the engine adds, such as a proxy's password. */
static bool read_image_environment(Plan *plan, GError **error) {
    g_autofree char *lines = process_check(
        (Process){ARGV(plan->backend, "image", "inspect", "--format",
                       "{{range .Config.Env}}{{println .}}{{end}}", "--", plan->image)},
        error);
    if (!lines)
        return false;
    g_strfreev(plan->image_environment);
    plan->image_environment = g_strsplit(lines, "\n", -1);
    return true;
}

static bool adapt_etc(const Container *container, const Plan *plan, GError **error) {
    const Account *owner = plan->owner;
    g_autoptr(GVariant) files = g_variant_ref_sink(etc_own_files(plan));
    const char *git_config = "";
    g_variant_lookup(files, "gitconfig", "^&ay", &git_config);
    g_autofree char *account = g_strdup_printf("%s:x:%u:%u::%s:/bin/bash", owner->name, owner->uid,
                                               owner->gid, owner->home);
    return process_succeeds((Process){ARGV(container->engine, "exec", "--user=0", container->name,
                                           GUEST_INSIDE, "adapt", account, git_config)},
                            error);
}

static void add_engines_boundary(GStrvBuilder *flags, const State *state, const Account *owner) {
    bool is_docker = !is_podman(state->container.engine);
    /* Docker gives a tmpfs the mode of the image's folder, which for /run admits only its owner. */
    g_autofree char *user = is_docker && !state->is_rootless_docker
                                ? g_strdup_printf(",uid=%u,gid=%u", owner->uid, owner->gid)
                                : g_strdup("");
    add_flag(flags, "--tmpfs=/tmp:exec,mode=1777%s", user);
    add_flag(flags, "--tmpfs=/var/tmp:exec,mode=1777%s", user);
    add_flag(flags, "--tmpfs=/run:mode=1777%s", user);
    if (!is_docker)
        add_flag(flags, "--security-opt=seccomp=%s", own_path(DATA_DIR "/seccomp.json"));
}

static bool has_read_only_copy(const Plan *plan) {
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (mount_is_read_only_copy(mount))
            return true;
    return false;
}

static char *destination_of(const Plan *plan, const PlanMount *mount) {
    return g_strdup(mount->destination);
}

/* In a container of their own, since the workspace's cannot write them. */
static bool send_read_only_copies(State *state, const Plan *plan, GError **error) {
    Container *container = &state->container;
    g_autoptr(GStrvBuilder) flags = flags_for(state, plan);
    if (!has_read_only_copy(plan))
        return true;
    bool is_sent = volumes_add(flags, plan, true, error) &&
                   container_start(container, flags, plan->image, error) &&
                   far_copy_send_read_only(plan, container->guest, destination_of, error);
    container_stop(container);
    return is_sent;
}

static bool start_without_door(Site *site, GError **error) {
    State *state = site->state;
    Container *container = &state->container;
    Plan *plan = site->keeper->plan;
    g_autoptr(GStrvBuilder) flags = flags_for(state, plan);
    g_autoptr(GHashTable) mounted = NULL;
    add_engines_boundary(flags, state, plan->owner);
    if (!(container->is_remote
              ? send_read_only_copies(state, plan, error) && volumes_add(flags, plan, false, error)
              : (mounted = mounts_add(flags, plan, error)) != NULL) ||
        !container_start(container, flags, plan->image, error) ||
        !read_image_environment(plan, error) || !adapt_etc(container, plan, error))
        return false;
    state->mounted = g_steal_pointer(&mounted);
    return !container->is_remote || far_copy_send(site, error);
}

static bool start_with_door(Site *site, GError **error) {
    State *state = site->state;
    Keeper *keeper = site->keeper;
    Plan *plan = keeper->plan;
    g_autoptr(GStrvBuilder) flags = flags_for(state, plan);
    auto_fd_pair door[DOOR_FD_COUNT] = {-1, -1};
    if (!door_stack_leave_child(plan, error) ||
        !open_door(state, flags, plan->image, plan->owner, door, error) ||
        !read_image_environment(plan, error))
        return false;
    keeper->cgroup = cgroup_with_limits(plan, state->container.guest_pid);
    umask(0);
    return door_build(site, (Door){door[DOOR_USERS], door[DOOR_MOUNTS], .guest = -1}, error);
}

static bool create(Site *site, GError **error) {
    const Plan *plan = site->keeper->plan;
    const char *engine = site->driver->name;
    bool is_remote = !plan_can(plan, ABILITY_MOUNTS);
    /* For what the engine's client writes. */
    umask(022);
    g_autofree char *description =
        is_podman(engine) || is_remote ? g_strdup("") : describe_engine(engine, error);
    if (!description)
        return false;
    State *state = site->state = g_new(State, 1);
    site->spawner = guest_new(site->keeper);
    *state =
        (State){{engine, plan->id, temporary_path(plan->id, "guest"), is_remote, site->spawner},
                says_rootless(description)};
    return (!is_remote && (plan->abilities & ABILITIES_OF_DOOR) ? start_with_door
                                                                : start_without_door)(site, error);
}

/* An engine's mask cannot be added later. */
static bool check_masks(Site *site, GError **error) {
    const State *state = site->state;
    bool are_current = true;
    if (state->mounted && !mounts_check(state->mounted, site->keeper->plan, &are_current, error))
        return false;
    if (are_current)
        return true;
    const char *cause = "the host has a new secret, or has replaced a protected file";
    notes_add(site->notes, cause);
    return fail(error, ERROR_CANCELLED, "%s", cause);
}

static void stop(Site *site) {
    container_stop(&((State *)site->state)->container);
}

static bool destroy(const Driver *driver, const char *id, GError **error) {
    return container_destroy(driver->name, id, error);
}

static bool remove_volumes(const Driver *driver, const char *id, GError **error) {
    return volumes_remove(driver->name, id, error);
}

#define ENGINE(name)                                                                               \
    {                                                                                              \
        name,                                                                                      \
            ABILITIES_OF_DOOR | ABILITY_FILES | ABILITY_MOUNTS | ABILITY_IMAGES | ABILITY_LIMITS | \
                ABILITY_NO_NETWORK | ABILITY_PORTS | ABILITY_SERVICE | ABILITY_TOOLS |             \
                ABILITY_SESSIONS | ABILITY_IDLE,                                                   \
            probe, .create = create, .link = door_stack_link, .check_masks = check_masks,          \
                   .exchange = far_copy_exchange, .stop = stop, .destroy = destroy,                \
                   .remove = remove_volumes                                                        \
    }

const Driver driver_podman = ENGINE("podman");
const Driver driver_docker = ENGINE("docker");
