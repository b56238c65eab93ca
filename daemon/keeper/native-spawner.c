#include "daemon/keeper/native-spawner.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/file.h"
#include "common/base/timer.h"
#include "common/wire/exec.h"
#include "daemon/keeper/standby.h"

/* In its cgroup's name. That may still be there when its command has to do without it. */
#define STANDBY_PREFIX "next-"
#define STANDBY_USEC (30ULL * G_USEC_PER_SEC)

typedef struct Tree Tree;

typedef struct {
    Spawner spawner;
    const Keeper *keeper;
    Cgroups *cgroups;
    const pid_t *init;
    Tree *standby; /* while it waits for a command */
    sd_event_source *standby_timer;
} Native;

struct Tree {
    Native *native;
    TreeHooks hooks;
    pid_t pid; /* 0 once it has been reaped */
    pid_t *successor; /* while that is a standby: see standby.h */
    int parent_cgroup;
    char *name;
    int cgroup;
    int cgroup_events;
    int start_signal; /* until it is released */
    sd_event_source *exit_source, *empty_source;
};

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
    g_clear_pointer(&tree->successor, standby_free_successor);
    g_free(tree->name);
}

static void send_signal(void *data, int number) {
    const Tree *tree = data;
    pid_t pid = tree->successor && *tree->successor > 0 ? *tree->successor : tree->pid;
    if (number == SIGKILL)
        kernel_file_write(tree->cgroup, "cgroup.kill", "1");
    /* To its process group, as a terminal would; a very young command has none yet. */
    else if (pid > 0 && kill(-pid, number) < 0)
        kill(pid, number);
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

static bool watch_first(Tree *tree, GError **error);

static int on_first_exit(sd_event_source *source, const siginfo_t *info, void *data) {
    Tree *tree = data;
    pid_t successor = tree->pid = tree->successor ? *tree->successor : 0;
    g_clear_pointer(&tree->successor, standby_free_successor);
    source_clear(&tree->exit_source);
    if (successor > 0 && watch_first(tree, NULL))
        return 0;
    tree->pid = 0;
    bool is_empty = remove_cgroup(tree) || !watch_cgroup(tree, tree->native->keeper->loop);
    tree->hooks.on_exit(tree->hooks.data, successor > 0 ? EXIT_CORDON_FAILED : exit_code_of(info),
                        is_empty);
    return 0;
}

static bool make_cgroup(Tree *tree, GError **error) {
    return (mkdirat(tree->parent_cgroup, tree->name, 0755) == 0 &&
            (tree->cgroup = openat(tree->parent_cgroup, tree->name, O_DIRECTORY | O_CLOEXEC)) >= 0) ||
           fail_errno(error, "cannot make the command's cgroup");
}

static pid_t fork_into_cgroup(const Tree *tree) {
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = tree->cgroup};
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

/* It is ended if that fails. */
static bool watch_first(Tree *tree, GError **error) {
    sd_event *loop = tree->native->keeper->loop;
    if (tree->pid < 0)
        return spawner_fail(error);
    if (succeeded(
            sd_event_add_child(loop, &tree->exit_source, tree->pid, WEXITED, on_first_exit, tree),
            "watch the command", error))
        return true;
    kill(tree->pid, SIGKILL);
    waitpid(tree->pid, NULL, 0);
    return false;
}

static bool start_command(const Keeper *keeper, Tree *tree, Entry entry, GError **error) {
    if ((entry.start_signal = tree->start_signal = eventfd(0, EFD_CLOEXEC)) < 0)
        return spawner_fail(error);
    g_auto(GStrv) environment = sandbox_environment(keeper->plan, &entry);
    if ((tree->pid = fork_into_cgroup(tree)) == 0)
        sandbox_enter(keeper->sandbox, keeper->plan, &entry, environment);
    return watch_first(tree, error);
}

static bool start_standby(const Keeper *keeper, Tree *tree, Entry entry, GError **error) {
    auto_fd_pair ends[2] = {-1, -1};
    if (!(tree->successor = standby_new_successor()) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        !keeper_start_children_in(keeper->host.processes, NULL))
        return spawner_fail(error);
    if ((tree->pid = fork_into_cgroup(tree)) == 0)
        standby_wait(keeper, &entry, ends[1], tree->successor);
    /* Or the next command would start outside. */
    g_autoptr(GError) failure = NULL;
    if (!keeper_start_children_in(keeper->sandbox[SANDBOX_PID], &failure))
        keeper_fail(keeper, failure);
    tree->start_signal = g_steal_fd(&ends[0]);
    return watch_first(tree, error);
}

static Tree *tree_start(Native *native, const Launch *launch,
                        bool (*start)(const Keeper *, Tree *, Entry, GError **), GError **error) {
    Tree *tree = g_new(Tree, 1);
    *tree = (Tree){native, launch->hooks,
                   .parent_cgroup = cgroups_parent(native->cgroups, launch->is_check),
                   .name = g_strconcat(start == start_standby ? STANDBY_PREFIX : "", launch->name, NULL),
                   .cgroup = -1,
                   .cgroup_events = -1,
                   .start_signal = -1};
    if (make_cgroup(tree, error) && start(native->keeper, tree, launch->entry, error))
        return tree;
    remove_cgroup(tree);
    tree_free(tree);
    return NULL;
}

static void on_standby_gone(void *tree) {
    Native *native = ((Tree *)tree)->native;
    if (native->standby == tree)
        native->standby = NULL;
    tree_free(tree);
}

static void on_standby_exit(void *tree, int exit_code, bool is_empty) {
    if (is_empty)
        on_standby_gone(tree);
}

static int dismiss_standby(sd_event_source *source, uint64_t now, void *data) {
    Native *native = data;
    source_clear(&native->standby_timer);
    if (native->standby)
        send_signal(g_steal_pointer(&native->standby), SIGKILL);
    return 0;
}

static void expect(Spawner *spawner, const Launch *launch) {
    Native *native = (Native *)spawner;
    dismiss_standby(NULL, 0, native);
    Tree *tree = native->standby = launch ? tree_start(native, launch, start_standby, NULL) : NULL;
    if (!tree)
        return;
    tree->hooks = (TreeHooks){on_standby_exit, on_standby_gone, .data = tree};
    timer_set(&native->standby_timer, STANDBY_USEC, dismiss_standby, native);
}

static bool is_named(const Tree *standby, const Launch *launch) {
    return g_str_equal(standby->name + strlen(STANDBY_PREFIX), launch->name);
}

static void *spawn(Spawner *spawner, const Launch *launch, GError **error) {
    Native *native = (Native *)spawner;
    Tree *ready = native->standby;
    if (!ready || !is_named(ready, launch) || !standby_give(ready->start_signal, &launch->entry))
        return tree_start(native, launch, start_command, error);
    ready->hooks = launch->hooks;
    source_clear(&native->standby_timer);
    return g_steal_pointer(&native->standby);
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
        sd_event_add_child(native->keeper->loop, NULL, *native->init, WEXITED, on_init_exit, NULL),
        "watch init", error);
}

Spawner *native_spawner_new(const Keeper *keeper, Cgroups *cgroups, const pid_t *init) {
    Native *native = g_new(Native, 1);
    *native = (Native){{watch, spawn, send_signal, tree_free, freeze, is_frozen, .release = release,
                        .expect = expect},
                       keeper,
                       cgroups,
                       init};
    return &native->spawner;
}
