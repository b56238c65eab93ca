/* Makes the workspace's namespaces. The keeper moves into all of them but the mount and user ones;
 * its first child builds the views and then becomes init. */
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/variant.h"
#include "common/confine/filter.h"
#include "common/confine/privilege.h"
#include "daemon/keeper/keeper.h"
#include "daemon/keeper/native/view.h"

#define INIT_PROGRAM LIBEXEC_DIR "/cordon-init"

/* Only root can write to the folders around these, so their paths are safe to use. */
static bool make_folder(const Plan *plan, const char *path, GError **error) {
    g_autofree char *parent = g_path_get_dirname(path);
    return (g_mkdir_with_parents(parent, 0755) == 0 &&
            (mkdir(path, 0700) == 0 || errno == EEXIST) &&
            lchown(path, plan->owner->uid, plan->owner->gid) == 0) ||
           fail_errno(error, "cannot make %s", path);
}

static bool make_storage(const Plan *plan, GError **error) {
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (mount->kind == MOUNT_STORAGE && !make_folder(plan, mount->source, error))
            return false;
    g_autofree char *files = files_path(plan->id);
    g_autofree char *system = g_build_filename(files, SYSTEM_PART, NULL);
    g_autofree char *review = g_build_filename(files, REVIEW_PART, NULL);
    g_autofree char *held = held_store_path(plan->owner->uid);
    return make_folder(plan, plan->ledger, error) &&
           (!plan_needs_scanner(plan) || make_folder(plan, held, error)) &&
           (!plan_has_image(plan) || make_folder(plan, system, error)) &&
           (!plan->review || make_folder(plan, review, error));
}

static bool raise_loopback(void) {
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    auto_fd control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return control >= 0 && ioctl(control, SIOCSIFFLAGS, &request) == 0;
}

static bool leave_host_network(GError **error) {
    return (unshare(CLONE_NEWNET) == 0 && raise_loopback()) ||
           fail_errno(error, "cannot make the workspace's network");
}

static bool leave_host_namespaces(const Plan *plan, GError **error) {
    return (unshare(CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS) == 0 &&
            sethostname(plan->name, strlen(plan->name)) == 0) ||
           fail_errno(error, "cannot make the workspace's namespaces");
}

/* Through a /proc of its own, since a container's /proc/sys is read-only. */
static bool tune_namespaces(const Plan *plan, GError **error) {
    auto_fd proc = tree_new("proc", NULL, 0, error);
    if (proc < 0 || !ipc_fit(proc, plan->limits.memory, error))
        return false;
    if (!network_is_private(plan->network))
        return true;
    /* Loopback has no congestion and no delay: BBR would pace it for nothing, and longer queues
     * would only fall out of the CPU's cache. */
    kernel_file_write(proc, "sys/net/ipv4/tcp_congestion_control", "reno");
    kernel_file_write(proc, "sys/net/ipv4/tcp_rmem", "4096 131072 1048576");
    kernel_file_write(proc, "sys/net/ipv4/tcp_wmem", "4096 16384 2097152");
    return kernel_file_write(proc, "sys/net/ipv4/ip_unprivileged_port_start", "0") ||
           fail_errno(error, "cannot tune the workspace's network");
}

static bool prepare_init(const Keeper *keeper, Views *views, GError **error) {
    const Plan *plan = keeper->plan;
    if (keeper->init_user->uid == plan->owner->uid)
        return fail(error, ERROR_REFUSED, "the user " INIT_USER " is Cordon's own");
    if (unshare(CLONE_NEWCGROUP) < 0)
        return fail_errno(error, "cannot make a cgroup namespace");
    return tune_namespaces(plan, error) && views_build(plan, keeper->init_user, views, error) &&
           privilege_drop(keeper->init_user, error);
}

static bool send_view(int view, int namespace, void *channel) {
    GVariantBuilder body = DICT_BUILDER;
    dict_add(&body, "view", "i", view);
    return channel_send(*(int *)channel, "view", &body, &namespace, 1, NULL);
}

G_NORETURN static void run_init(const Keeper *keeper, int channel) {
    Views views = {keeper->maps, g_ptr_array_new(), send_view, &channel};
    g_autoptr(GError) error = NULL;
    GVariantBuilder report = DICT_BUILDER;
    int program = open(INIT_PROGRAM, O_PATH | O_CLOEXEC);
    if (!(program >= 0 || fail_errno(&error, "cannot run " INIT_PROGRAM)) ||
        !prepare_init(keeper, &views, &error)) {
        dict_put(&report, "error", error_to_variant(error));
        channel_send(channel, "failed", &report, NULL, 0, NULL);
        _exit(EXIT_FAILURE);
    }
    dict_put(&report, "warnings",
             g_variant_new_strv((const char **)views.warnings->pdata, views.warnings->len));
    if (channel_send(channel, "built", &report, NULL, 0, NULL) &&
        close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) == 0)
        fexecve(program, (char *[]){"cordon-init", NULL}, (char *[]){NULL});
    _exit(EXIT_FAILURE);
}

static bool take_view(Keeper *keeper, Message *message, GError **error) {
    int view = (int)dict_number(message->body, "view");
    *(view == SCANNERS_VIEW ? &keeper->scanner.view : &keeper->sandbox[view]) =
        g_steal_fd(&message->fds[0]);
    return view != SCANNERS_VIEW || scanner_spawn(keeper, error);
}

static bool take_report(Keeper *keeper, const Message *report, GError **error) {
    g_autoptr(GVariant) failure = g_variant_lookup_value(report->body, "error", ERROR_VARIANT_TYPE);
    if (failure) {
        error_from_variant(error, failure);
        return false;
    }
    g_autofree const char **warnings = dict_strings(report->body, "warnings");
    for (size_t i = 0; warnings[i]; i++)
        g_ptr_array_add(keeper->warnings, g_strdup(warnings[i]));
    return message_is(report, "built") || fail(error, ERROR_FAILED, "a view was lost on its way");
}

static bool receive_views(Keeper *keeper, int channel, GError **error) {
    for (;;) {
        g_auto(Message) message = {0};
        if (!channel_receive(channel, &message))
            return fail(error, ERROR_FAILED, "the workspace's init ended while it was being built");
        if (!message_is(&message, "view"))
            return take_report(keeper, &message, error);
        if (!take_view(keeper, &message, error))
            return false;
    }
}

static bool open_namespace(const char *name, int *fd, GError **error) {
    g_autofree char *path = g_build_filename("/proc/self/ns", name, NULL);
    return (*fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0 ||
           fail_errno(error, "cannot open %s", path);
}

static bool start_init(Keeper *keeper, pid_t *init, GError **error) {
    auto_fd_pair ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 || (*init = fork()) < 0)
        return fail_errno(error, "cannot start the workspace's init");
    if (*init == 0)
        run_init(keeper, ends[1]);
    fd_clear(&ends[1]);
    if (!open_namespace("pid_for_children", &keeper->sandbox[SANDBOX_PID], error))
        return false;

    /* While init mounts. If init fails, its error is the cause. */
    g_autoptr(GError) own_error = NULL;
    if ((keeper->is_prepared || !network_is_gated(keeper->plan->network) ||
         redirect_begin(keeper, keeper->plan->peers, &own_error)) &&
        id_map_make_agents(keeper, &own_error))
        keeper->sandbox[SANDBOX_FILTER] = filter_compile(keeper->plan, &own_error);
    if (!receive_views(keeper, ends[0], error))
        return false;
    if (!own_error)
        return true;
    g_propagate_error(error, g_steal_pointer(&own_error));
    return false;
}

static bool remember_host(Keeper *keeper, GError **error) {
    Host *host = &keeper->host;
    if (!(keeper->init_user = account_lookup(INIT_USER, error)))
        return hint(error, "An administrator can create it with systemd-sysusers.");
    return open_namespace("net", &host->network, error) &&
           open_namespace("mnt", &host->mounts, error) &&
           open_namespace("pid", &host->processes, error) &&
           ((host->proc = open("/proc", O_PATH | O_CLOEXEC)) >= 0 ||
            fail_errno(error, "cannot open /proc"));
}

bool namespaces_prepare(Keeper *keeper, GError **error) {
    keeper->is_prepared = true;
    return remember_host(keeper, error) && leave_host_network(error) &&
           redirect_begin(keeper, (char *[]){NULL}, error) && redirect_finish(keeper, error);
}

static bool choose_network(Keeper *keeper, GError **error) {
    const Plan *plan = keeper->plan;
    if (keeper->is_prepared)
        return (network_is_gated(plan->network) && !plan->peers[0]) ||
               fail(error, ERROR_FAILED, "its keeper was started for another kind of network");
    return remember_host(keeper, error) &&
           (!network_is_private(plan->network) || leave_host_network(error));
}

bool namespaces_build(Keeper *keeper, pid_t *init, GError **error) {
    int *sandbox = keeper->sandbox;
    return make_storage(keeper->plan, error) && id_maps_make(keeper, error) &&
           choose_network(keeper, error) && leave_host_namespaces(keeper->plan, error) &&
           start_init(keeper, init, error) && open_namespace("ipc", &sandbox[SANDBOX_IPC], error) &&
           open_namespace("uts", &sandbox[SANDBOX_UTS], error) &&
           open_namespace("net", &sandbox[SANDBOX_NET], error);
}
