#include "daemon/keeper/native-spawner.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/timer.h"
#include "common/wire/exec.h"
#include "daemon/keeper/standby.h"

/* In its cgroup's name. That may still be there when its command has to do without it. */
#define STANDBY_PREFIX "next-"
#define DISCARD_USEC 1000
#define STANDBY_USEC (30ULL * G_USEC_PER_SEC)

typedef struct Tree Tree;

typedef struct {
    Spawner spawner;
    const Keeper *keeper;
    Cgroups *cgroups;
    const pid_t *init;
    int standby_program;
    Tree *ready; /* a standby that waits for a command */
    sd_event_source *ready_timer;
    GPtrArray *emptied; /* of Tree, whose cgroups are still there */
    sd_event_source *emptied_timer;
} Native;

struct Tree {
    Native *native;
    TreeHooks hooks;
    pid_t pid;              /* 0 once it has been reaped */
    Standby *standby;       /* while it is that */
    sigset_t early_signals; /* for its successor */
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

static void tree_discard(void *data) {
    g_autofree Tree *tree = data;
    remove_cgroup(tree);
    fd_clear(&tree->cgroup);
    fd_clear(&tree->cgroup_events);
    g_free(tree->name);
}

static int discard_emptied(sd_event_source *source, uint64_t now, void *data) {
    Native *native = data;
    g_ptr_array_set_size(native->emptied, 0);
    source_clear(&native->emptied_timer);
    return 0;
}

/* Its cgroup goes once the caller has heard of its end. */
static void tree_free(void *data) {
    Tree *tree = data;
    Native *native = tree->native;
    source_clear(&tree->exit_source);
    source_clear(&tree->empty_source);
    fd_clear(&tree->start_signal);
    g_clear_pointer(&tree->standby, standby_free);
    g_ptr_array_add(native->emptied, tree);
    if (!native->emptied_timer)
        timer_set(&native->emptied_timer, DISCARD_USEC, discard_emptied, native);
}

static void send_signal(void *data, int number) {
    Tree *tree = data;
    if (number == SIGKILL)
        kernel_file_write(tree->cgroup, "cgroup.kill", "1");
    else if (tree->standby)
        sigaddset(&tree->early_signals, number);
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

static bool has_no_process(const Tree *tree) {
    g_autofree char *events = kernel_file_read(tree->cgroup, "cgroup.events");
    return events && strstr(events, "populated 0");
}

static bool watch_first(Tree *tree, GError **error);

static int on_first_exit(sd_event_source *source, const siginfo_t *info, void *data) {
    Tree *tree = data;
    pid_t successor = tree->pid = tree->standby ? standby_successor(tree->standby) : 0;
    g_clear_pointer(&tree->standby, standby_free);
    source_clear(&tree->exit_source);
    if (successor > 0 && watch_first(tree, NULL)) {
        for (int number = 1; number < NSIG; number++)
            if (sigismember(&tree->early_signals, number) > 0)
                send_signal(tree, number);
        return 0;
    }
    tree->pid = 0;
    bool is_empty = has_no_process(tree) || remove_cgroup(tree) ||
                    !watch_cgroup(tree, tree->native->keeper->loop);
    tree->hooks.on_exit(tree->hooks.data, successor > 0 ? EXIT_CORDON_FAILED : exit_code_of(info),
                        is_empty);
    return 0;
}

static bool make_cgroup(Tree *tree, GError **error) {
    return (mkdirat(tree->parent_cgroup, tree->name, 0755) == 0 &&
            (tree->cgroup = openat(tree->parent_cgroup, tree->name, O_DIRECTORY | O_CLOEXEC)) >=
                0) ||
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
    int result =
        sd_event_add_child(loop, &tree->exit_source, tree->pid, WEXITED, on_first_exit, tree);
    /* A standby may have named another child, which is watched already. */
    if (result < 0 && result != -EBUSY) {
        kill(tree->pid, SIGKILL);
        waitpid(tree->pid, NULL, 0);
    }
    return succeeded(result, "watch the command", error);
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
    if (!(tree->standby = standby_new(keeper)) ||
        !keeper_start_children_in(keeper->host.processes, NULL))
        return spawner_fail(error);
    if ((tree->pid = fork_into_cgroup(tree)) == 0)
        standby_enter(tree->standby, keeper, &entry, tree->native->standby_program);
    /* Or the next command would start outside. */
    g_autoptr(GError) failure = NULL;
    if (!keeper_start_children_in(keeper->sandbox[SANDBOX_PID], &failure))
        keeper_fail(keeper, failure);
    fd_clear(&tree->standby->far_end);
    return watch_first(tree, error);
}

static Tree *tree_start(Native *native, const Launch *launch,
                        bool (*start)(const Keeper *, Tree *, Entry, GError **), GError **error) {
    Tree *tree = g_new(Tree, 1);
    *tree = (Tree){
        native,
        launch->hooks,
        .parent_cgroup = cgroups_parent(native->cgroups, launch->is_check),
        .name = g_strconcat(start == start_standby ? STANDBY_PREFIX : "", launch->name, NULL),
        .cgroup = -1,
        .cgroup_events = -1,
        .start_signal = -1};
    if (make_cgroup(tree, error) && start(native->keeper, tree, launch->entry, error))
        return tree;
    g_clear_pointer(&tree->standby, standby_free);
    fd_clear(&tree->start_signal);
    tree_discard(tree);
    return NULL;
}

static void on_standby_gone(void *tree) {
    Native *native = ((Tree *)tree)->native;
    if (native->ready == tree)
        native->ready = NULL;
    tree_free(tree);
}

static void on_standby_exit(void *tree, int exit_code, bool is_empty) {
    if (is_empty)
        on_standby_gone(tree);
}

static int dismiss_standby(sd_event_source *source, uint64_t now, void *data) {
    Native *native = data;
    source_clear(&native->ready_timer);
    if (native->ready)
        send_signal(g_steal_pointer(&native->ready), SIGKILL);
    return 0;
}

static void expect(Spawner *spawner, const Launch *launch) {
    Native *native = (Native *)spawner;
    dismiss_standby(NULL, 0, native);
    Tree *tree = native->ready = launch && native->standby_program >= 0
                                     ? tree_start(native, launch, start_standby, NULL)
                                     : NULL;
    if (!tree)
        return;
    tree->hooks = (TreeHooks){on_standby_exit, on_standby_gone, .data = tree};
    timer_set(&native->ready_timer, STANDBY_USEC, dismiss_standby, native);
}

static bool is_named(const Tree *standby, const Launch *launch) {
    return g_str_equal(standby->name + strlen(STANDBY_PREFIX), launch->name);
}

static void *spawn(Spawner *spawner, const Launch *launch, GError **error) {
    Native *native = (Native *)spawner;
    Tree *ready = native->ready;
    if (!ready || !is_named(ready, launch) ||
        !standby_give(ready->standby, native->keeper->plan, &launch->entry))
        return tree_start(native, launch, start_command, error);
    ready->hooks = launch->hooks;
    ready->start_signal = g_steal_fd(&ready->standby->channel);
    source_clear(&native->ready_timer);
    return g_steal_pointer(&native->ready);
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
                       init,
                       open(own_path(STANDBY_PROGRAM), O_PATH | O_CLOEXEC),
                       .emptied = g_ptr_array_new_with_free_func(tree_discard)};
    return &native->spawner;
}
