#include "daemon/keeper/native-driver.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/wire/exec.h"
#include "daemon/keeper/native/cgroups.h"
#include "daemon/keeper/native/cpus.h"
#include "daemon/keeper/native/disk.h"
#include "daemon/keeper/native/stack.h"
#include "daemon/keeper/spare.h"

typedef struct {
    Spawner spawner;
    const Keeper *keeper;
    Cgroups *cgroups;
    Namespaces *namespaces;
    pid_t init;
    bool is_built_ahead;
} Native;

typedef struct {
    TreeHooks hooks;
    pid_t pid; /* 0 once it has been reaped */
    int parent_cgroup;
    char *name;
    int cgroup;
    int cgroup_events;
    int start_signal; /* until it is released */
    sd_event_source *exit_source, *empty_source;
} Tree;

static bool remove_cgroup(const Tree *tree) {
    return unlinkat(tree->parent_cgroup, tree->name, AT_REMOVEDIR) == 0 || errno != EBUSY;
}

static void tree_free(void *data) {
    g_autofree Tree *tree = data;
    source_clear(&tree->exit_source);
    source_clear(&tree->empty_source);
    fd_clear(&tree->cgroup);
    fd_clear(&tree->cgroup_events);
    fd_clear(&tree->start_signal);
    g_free(tree->name);
}

static void send_signal(void *data, int number) {
    const Tree *tree = data;
    if (number == SIGKILL)
        kernel_file_write(tree->cgroup, "cgroup.kill", "1");
    /* To its process group, as a terminal would; a very young command has none yet. */
    else if (tree->pid > 0 && kill(-tree->pid, number) < 0)
        kill(tree->pid, number);
}

static int on_cgroup_event(sd_event_source *source, int fd, uint32_t events, void *data) {
    const Tree *tree = data;
    if (kernel_file_field(fd, "populated") == 0 && remove_cgroup(tree))
        tree->hooks.on_empty(tree->hooks.data);
    return 0;
}

/* The last process may have ended since the try to remove the cgroup. A newly opened cgroup.events
 * is ready at once, so the handler looks again and that end is not missed. */
static bool watch_cgroup(Tree *tree, sd_event *loop) {
    tree->cgroup_events = openat(tree->cgroup, "cgroup.events", O_RDONLY | O_CLOEXEC);
    if (tree->cgroup_events >= 0 && sd_event_add_io(loop, &tree->empty_source, tree->cgroup_events,
                                                    EPOLLPRI, on_cgroup_event, tree) >= 0)
        return true;
    send_signal(tree, SIGKILL);
    return false;
}

static int on_first_exit(sd_event_source *source, const siginfo_t *info, void *data) {
    Tree *tree = data;
    tree->pid = 0;
    bool is_empty = remove_cgroup(tree) || !watch_cgroup(tree, sd_event_source_get_event(source));
    tree->hooks.on_exit(tree->hooks.data, exit_code_of(info), is_empty);
    return 0;
}

static bool start_in_cgroup(const Keeper *keeper, Tree *tree, Entry entry, GError **error) {
    if ((entry.start_signal = tree->start_signal = eventfd(0, EFD_CLOEXEC)) < 0)
        return spawner_fail(error);
    if (mkdirat(tree->parent_cgroup, tree->name, 0755) < 0 ||
        (tree->cgroup = openat(tree->parent_cgroup, tree->name, O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot make the command's cgroup");
    g_auto(GStrv) environment = sandbox_environment(keeper->plan, &entry);
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = tree->cgroup};
    tree->pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (tree->pid == 0)
        sandbox_enter(keeper->sandbox, keeper->plan, &entry, environment);
    if (tree->pid < 0)
        return spawner_fail(error);
    if (succeeded(sd_event_add_child(keeper->loop, &tree->exit_source, tree->pid, WEXITED,
                                     on_first_exit, tree),
                  "watch the command", error))
        return true;
    kill(tree->pid, SIGKILL);
    waitpid(tree->pid, NULL, 0);
    return false;
}

static void *spawn(Spawner *spawner, const Launch *launch, GError **error) {
    const Native *native = (Native *)spawner;
    Tree *tree = g_new(Tree, 1);
    *tree =
        (Tree){launch->hooks, .parent_cgroup = cgroups_parent(native->cgroups, launch->is_check),
               .name = g_strdup(launch->name), .cgroup = -1, .cgroup_events = -1};
    if (start_in_cgroup(native->keeper, tree, launch->entry, error))
        return tree;
    remove_cgroup(tree);
    tree_free(tree);
    return NULL;
}

static void release(void *data) {
    Tree *tree = data;
    eventfd_write(tree->start_signal, 1);
    fd_clear(&tree->start_signal);
}

static bool freeze(Spawner *spawner, bool frozen, GError **error) {
    return cgroups_freeze(((Native *)spawner)->cgroups, frozen, error);
}

static bool is_frozen(Spawner *spawner) {
    return cgroups_are_frozen(((Native *)spawner)->cgroups);
}

static int on_init_exit(sd_event_source *source, const siginfo_t *info, void *data) {
    return sd_event_exit(sd_event_source_get_event(source), EXIT_FAILURE);
}

static bool watch(Spawner *spawner, GError **error) {
    const Native *native = (Native *)spawner;
    return succeeded(
        sd_event_add_child(native->keeper->loop, NULL, native->init, WEXITED, on_init_exit, NULL),
        "watch init", error);
}

static bool prepare(Site *site, bool is_spare, GError **error) {
    Keeper *keeper = site->keeper;
    Native *native = g_new(Native, 1);
    *native = (Native){
        {watch, spawn, send_signal, tree_free, freeze, is_frozen, .release = release}, keeper};
    site->state = native;
    site->spawner = &native->spawner;
    if (!(native->cgroups = cgroups_open(keeper, error)))
        return false;
    keeper->has_views = true;
    keeper->cgroup = cgroups_slice_path(native->cgroups);
    native->namespaces = namespaces_new(keeper, site->redirect, keeper->cgroup);
    return !is_spare || namespaces_prepare(native->namespaces, error);
}

static void wait_for_claim(Site *site, int listener) {
    Native *native = site->state;
    native->is_built_ahead = spare_wait_for_claim(site, native->namespaces, listener);
}

static bool begin(Site *site, GError **error) {
    const Native *native = site->state;
    if (!native->is_built_ahead)
        return namespaces_begin(native->namespaces, error) &&
               scanner_start(site->scanner, native->namespaces, error);
    scanner_begin(site->scanner);
    return namespaces_resume(native->namespaces, error) &&
           cpus_change(site->keeper, site->keeper->cgroup, error);
}

static bool create(Site *site, GError **error) {
    Native *native = site->state;
    return cgroups_check_limits(native->cgroups, error) && begin(site, error) &&
           namespaces_finish(native->namespaces, &native->init, error);
}

/* Last, so that a workspace which is full can still be built. */
static bool finish(Site *site, GError **error) {
    spare_reap_later(site->keeper->loop);
    return disk_limit(site->keeper, site->keeper->plan->limits.disk, error);
}

static bool change_limits(Site *site, Limits limits, GError **error) {
    const Native *native = site->state;
    return disk_limit(site->keeper, limits.disk, error) &&
           cgroups_change_limits(native->cgroups, limits, error);
}

static void stop(Site *site) {
    disk_limit(site->keeper, 0, NULL);
}

static bool link_peer(Site *site, const char *peer, int network, GError **error) {
    return stack_link(site->keeper, peer, network, error);
}

const Driver driver_native = {
    DAEMON_BACKEND,
    ABILITIES_ALL,
    .prepare = prepare,
    .wait_for_claim = wait_for_claim,
    .create = create,
    .finish = finish,
    .change_limits = change_limits,
    .link = link_peer,
    .stop = stop,
};
