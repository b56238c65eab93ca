#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/base/timer.h"
#include "common/base/variant.h"
#include "daemon/keeper/keeper.h"

#define STOP_GRACE_USEC (3ULL * G_USEC_PER_SEC)

void keeper_fail(const Keeper *keeper, const GError *error) {
    g_autofree char *path = runtime_path(keeper->id, "error");
    if (!variant_save(path, error_to_variant(error), false, NULL))
        message_print(error->message);
    /* systemd then kills init, and the kernel all that is inside. */
    exit(EXIT_FAILURE);
}

static int on_grace_over(sd_event_source *source, uint64_t now, void *keeper) {
    commands_signal(keeper, SIGKILL);
    return 0;
}

static int on_stop(sd_event_source *source, const struct signalfd_siginfo *info, void *data) {
    static sd_event_source *grace;
    Keeper *keeper = data;
    keeper->stopping = true;
    /* Tells the daemon, now or after its restart, that this was no crash. */
    g_autofree char *marker = runtime_path(keeper->plan->id, "stopped");
    mknod(marker, S_IFREG | 0600, 0);
    if (keeper->commands->len == 0)
        return sd_event_exit(keeper->loop, EXIT_SUCCESS);
    commands_signal(keeper, SIGTERM);
    timer_set(&grace, STOP_GRACE_USEC, on_grace_over, keeper);
    return 0;
}

static int on_init_exit(sd_event_source *source, const siginfo_t *info, void *data) {
    const Keeper *keeper = data;
    return sd_event_exit(keeper->loop, keeper->stopping ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* A spare ends with its daemon's connection, unless it is told to build first. */
static void wait_for_claim(int listener) {
    enum { PATIENCE_MILLISECONDS = 60000 };
    g_auto(Message) claim = {0};
    auto_fd daemon = poll(&(struct pollfd){listener, POLLIN, 0}, 1, PATIENCE_MILLISECONDS) > 0
                         ? accept4(listener, NULL, NULL, SOCK_CLOEXEC)
                         : -1;
    if (daemon < 0 || !channel_receive(daemon, &claim) || !message_is(&claim, "build"))
        exit(EXIT_SUCCESS);
}

static bool start(Keeper *keeper, bool is_spare, GError **error) {
    /* First, so that a daemon which restarts meanwhile finds this keeper. */
    int listener = channel_listen(keeper->id, error);
    if (listener < 0 || !cgroups_open(keeper, error) ||
        (is_spare && !namespaces_prepare(keeper, error)))
        return false;
    /* The daemon starts the gate's socket meanwhile, and then asks how the building went. */
    sd_notify(false, "READY=1");
    if (is_spare)
        wait_for_claim(listener);

    g_autofree char *plan_path = runtime_path(keeper->id, "plan");
    const Plan *plan = keeper->plan = plan_load(plan_path, error);
    pid_t init = 0;
    return plan && cgroups_check_limits(keeper, error) && namespaces_build(keeper, &init, error) &&
           signals_block(SIGTERM, SIGCHLD) &&
           succeeded(sd_event_default(&keeper->loop), "make an event loop", error) &&
           succeeded(sd_event_add_signal(keeper->loop, NULL, SIGTERM, on_stop, keeper),
                     "watch for signals", error) &&
           succeeded(sd_event_add_child(keeper->loop, NULL, init, WEXITED, on_init_exit, keeper),
                     "watch init", error) &&
           memory_watch(keeper, error) && nesting_watch(keeper, error) &&
           singles_watch(keeper, error) && scanner_watch(keeper, error) &&
           redirect_finish(keeper, error) && gate_watch(keeper, error) &&
           ports_apply(keeper, plan->network, error) && peers_serve(keeper, listener, error);
}

int main(int argc, char **argv) {
    bool is_spare = argc == 3 && g_str_equal(argv[2], "spare");
    if (argc != 2 + is_spare || !id_is_valid(argv[1])) {
        message_print("the keeper is started by cordond, not by hand");
        return EXIT_USAGE;
    }
    umask(0);
    /* Otherwise GLib's errors load a converter, and the root may be a workspace's by then. */
    g_setenv("CHARSET", "UTF-8", true);
    static Keeper keeper = {.service = {.state = "", .exit_code = -1},
                            .gate.channel = -1,

                            .scanner.view = -1};
    keeper.id = argv[1];
    keeper.warnings = g_ptr_array_new();
    keeper.singles.mounts = g_ptr_array_new();
    keeper.peers = g_ptr_array_new();
    keeper.commands = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    if (!start(&keeper, is_spare, &error))
        keeper_fail(&keeper, error);
    if (sd_event_loop(keeper.loop) != 0)
        return EXIT_FAILURE;
    /* So that the last files which it wrote are still its own after a restart. */
    scanner_settle(&keeper, SCAN_IS_LAST);
    return EXIT_SUCCESS;
}
