#include "daemon/keeper/native/cgroups.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/confine/cpu-share.h"
#include "daemon/keeper/native/cpus.h"
#include "daemon/keeper/native/namespaces.h"

/* Tasks that commands cannot take, so that a fork loop leaves room for the service and its
 * check. */
enum { RESERVE_SHARE = 4, RESERVE_MAX = 64 };

struct Cgroups {
    Keeper *keeper;
    char *slice_path;
    int slice, commands, checks;
};

static int make_child(int parent, const char *name) {
    return mkdirat(parent, name, 0755) < 0 ? -1 : openat(parent, name, O_DIRECTORY | O_CLOEXEC);
}

static bool reserve_tasks(const Cgroups *cgroups) {
    auto_fd unit = openat(cgroups->commands, "..", O_DIRECTORY | O_CLOEXEC);
    if (faccessat(unit, "pids.max", F_OK, 0) < 0)
        return true;
    guint64 tasks = cgroups->keeper->plan->limits.tasks;
    return kernel_file_write(unit, "cgroup.subtree_control", "+pids") &&
           kernel_file_write(cgroups->commands, "pids.max", "%" G_GUINT64_FORMAT,
                             tasks - MIN(tasks / RESERVE_SHARE, RESERVE_MAX));
}

static bool set_up(Cgroups *cgroups, GError **error) {
    g_autofree char *own = kernel_file_read(AT_FDCWD, "/proc/self/cgroup");
    const char *line = own ? strstr(own, "0::/") : NULL;
    if (!line || access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
        return fail(error, ERROR_NOT_SUPPORTED, "this machine does not use cgroup v2") ||
               hint(error, "Boot it with systemd.unified_cgroup_hierarchy=1.");
    g_autofree char *path = g_strconcat("/sys/fs/cgroup", line + strlen("0::"), NULL);
    cgroups->slice_path = g_path_get_dirname(path);
    cgroups->slice = open(cgroups->slice_path, O_DIRECTORY | O_CLOEXEC);
    auto_fd unit = open(path, O_DIRECTORY | O_CLOEXEC);
    /* A cgroup with controllers for its children can hold no process itself. */
    auto_fd leaf = unit < 0 ? -1 : make_child(unit, "keeper");
    if (cgroups->slice < 0 || leaf < 0 || !kernel_file_write(leaf, "cgroup.procs", "0") ||
        (cgroups->commands = make_child(unit, "commands")) < 0 ||
        (cgroups->checks = make_child(unit, "checks")) < 0)
        return fail_errno(error, "cannot set up the cgroup %s", path);
    return true;
}

Cgroups *cgroups_open(Keeper *keeper, GError **error) {
    Cgroups cgroups = {keeper};
    return set_up(&cgroups, error) ? g_memdup2(&cgroups, sizeof cgroups) : NULL;
}

const char *cgroups_slice_path(const Cgroups *cgroups) {
    return cgroups->slice_path;
}

int cgroups_parent(const Cgroups *cgroups, bool of_checks) {
    return of_checks ? cgroups->checks : cgroups->commands;
}

/* Both a number, and the "quota period" of cpu.max. */
static bool is_at_most(int cgroup, const char *file, double limit) {
    g_autofree char *text = kernel_file_read(cgroup, file);
    if (!text || !g_ascii_isdigit(*text))
        return false;
    char *rest = NULL;
    double value = g_ascii_strtod(text, &rest);
    return (*rest ? value / g_ascii_strtod(rest, NULL) : value) <= limit;
}

/* A kernel that does not account for swap is harmless on a machine that has none. */
static bool swap_is_off(int cgroup) {
    struct sysinfo machine;
    return is_at_most(cgroup, "memory.swap.max", 0) ||
           (sysinfo(&machine) == 0 && machine.totalswap == 0);
}

static void list_unenforced(int cgroup, const Limits *limits, const char *prefix, GString *list) {
    const double cpu_rounding = 0.005;
    if (limits->cpus > 0 && !is_at_most(cgroup, "cpu.max", limits->cpus + cpu_rounding))
        g_string_append_printf(list, ", %scpus", prefix);
    if (limits->memory > 0 &&
        !(is_at_most(cgroup, "memory.max", (double)limits->memory) && swap_is_off(cgroup)))
        g_string_append_printf(list, ", %smemory", prefix);
    if (limits->tasks > 0 && !is_at_most(cgroup, "pids.max", (double)limits->tasks))
        g_string_append_printf(list, ", %stasks", prefix);
}

bool cgroups_check_limits(const Cgroups *cgroups, GError **error) {
    const Keeper *keeper = cgroups->keeper;
    if (!reserve_tasks(cgroups))
        return fail_errno(error, "cannot set tasks aside for the service");
    g_autoptr(GString) list = g_string_new(NULL);
    auto_fd owner_slice = openat(cgroups->slice, "..", O_DIRECTORY | O_CLOEXEC);
    list_unenforced(cgroups->slice, &keeper->plan->limits, "", list);
    list_unenforced(owner_slice, &keeper->plan->owner_limits, "the user's ", list);
    if (list->len == 0)
        return true;
    const char *names = list->str + strlen(", ");
    if (keeper->plan->require_limits)
        return fail(error, ERROR_REFUSED,
                    "this host cannot enforce the limits on %s: their cgroup controllers are "
                    "missing",
                    names) ||
               hint(error, "An administrator can enable the cgroup v2 controllers, or set "
                           "require-limits: false in " POLICY_FILE ".");
    char *warning = g_strdup_printf("the limits on %s are not enforced on this host", names);
    g_ptr_array_insert(keeper->warnings, 0, warning);
    event_log(EVENT_LIMITS_NOT_ENFORCED, keeper_subject(keeper), NULL, "%s", warning);
    return true;
}

bool cgroups_change_limits(const Cgroups *cgroups, Limits limits, GError **error) {
    Keeper *keeper = cgroups->keeper;
    g_autoptr(GString) unenforced = g_string_new(NULL);
    list_unenforced(cgroups->slice, &limits, "", unenforced);
    if (unenforced->len > 0 && keeper->plan->require_limits)
        return fail(error, ERROR_FAILED, "the cgroup did not take the new limits on %s",
                    unenforced->str + strlen(", "));
    bool moves = cpu_share_size(limits.cpus) != cpu_share_size(keeper->plan->limits.cpus);
    keeper->plan->limits = limits;
    if (moves && !cpus_change(keeper, cgroups->slice_path, error))
        return false;
    auto_fd proc = tree_new("proc", NULL, 0, error);
    return proc >= 0 && namespaces_limit_ipc(proc, limits.memory, error) &&
           (reserve_tasks(cgroups) || fail_errno(error, "cannot change the limit on tasks"));
}

/* -1 while there is no service. */
static int open_service(const Cgroups *cgroups) {
    g_autofree char *unit = unit_service(cgroups->keeper->id);
    return openat(cgroups->slice, unit, O_DIRECTORY | O_CLOEXEC);
}

bool cgroups_freeze(const Cgroups *cgroups, bool frozen, GError **error) {
    auto_fd service = open_service(cgroups);
    return ((service >= 0 || errno == ENOENT) &&
            kernel_file_write(cgroups->commands, "cgroup.freeze", "%d", frozen) &&
            (service < 0 || kernel_file_write(service, "cgroup.freeze", "%d", frozen))) ||
           fail_errno(error, "cannot %s the workspace", frozen ? "freeze" : "thaw");
}

static bool is_frozen(int cgroup) {
    auto_fd events = openat(cgroup, "cgroup.events", O_RDONLY | O_CLOEXEC);
    return kernel_file_field(events, "frozen") != 0;
}

/* A service may have started since, in a new cgroup. */
bool cgroups_are_frozen(const Cgroups *cgroups) {
    auto_fd service = open_service(cgroups);
    return is_frozen(cgroups->commands) &&
           (service < 0 ||
            (kernel_file_write(service, "cgroup.freeze", "1") && is_frozen(service)));
}
