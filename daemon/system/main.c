#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/base/error.h"
#include "common/base/process.h"
#include "common/wire/bus-names.h"
#include "daemon/engine/api/api.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/life/recovery.h"
#include "daemon/engine/store/secrets.h"
#include "daemon/engine/store/volumes.h"
#include "daemon/system/exec-socket.h"
#include "daemon/system/git-unit.h"
#include "daemon/system/helper.h"
#include "daemon/system/mailbox.h"
#include "daemon/system/owner-slice.h"
#include "daemon/system/polkit.h"
#include "daemon/system/spare.h"
#include "daemon/system/systemd.h"
#include "daemon/system/units.h"
#include "daemon/system/worker.h"

static const Spares spares = {
    .order = spare_order,
    .send_mailbox = mailbox_send,
    .hurry = spare_hurry,
    .build_ahead = spare_build_ahead,
    .alert = spare_alert,
    .id = spare_id,
    .claim = spare_claim,
    .wake = spare_wake,
    .dismiss_all = spares_dismiss_all,
    .clear_away = spares_clear_away,
};

static const Host host = {
    .authorize = polkit_check,
    .find_account = helper_find_account,
    .start_keeper = units_start_keeper,
    .start_gate = units_start_gate,
    .start_service = units_start_service,
    .start_git_step = git_unit_start,
    .stop_unit = units_stop,
    .limit_workspace = units_limit_workspace,
    .limit_owner = owner_slice_sync,
    .start_worker = worker_start,
    .delete_files = units_delete_files,
    .measure_volumes = helper_measure_volumes,
    .encrypt = units_encrypt,
    .spares = &spares,
    .log = event_log_fields,
    .read_log = helper_read_log,
};

static int on_name_reply(sd_bus_message *reply, void *data, sd_bus_error *unused) {
    enum { PRIMARY_OWNER = 1 };
    guint32 result = 0;
    if (sd_bus_message_read(reply, "u", &result) < 0 || result != PRIMARY_OWNER) {
        message_print("cannot own " BUS_NAME "\nCheck that Cordon's bus policy is installed.");
        return sd_event_exit(manager.loop, EXIT_FAILURE);
    }
    g_autoptr(GError) error = NULL;
    if (!exec_socket_listen(&error))
        message_print(error->message);
    sd_notify(false, "READY=1");
    return 0;
}

/* Only now, so that the first answer about a running workspace is already true. */
static void take_name(void) {
    manager.is_named = true;
    if (sd_bus_request_name_async(manager.bus, NULL, BUS_NAME, 0, on_name_reply, NULL) < 0)
        sd_event_exit(manager.loop, EXIT_FAILURE);
}

static bool make_loop(GError **error) {
    signals_block(SIGTERM, SIGCHLD);
    signal(SIGPIPE, SIG_IGN);
    return succeeded(sd_event_default(&manager.loop), "make an event loop", error) &&
           succeeded(sd_event_add_signal(manager.loop, NULL, SIGTERM, NULL, NULL), "watch signals",
                     error) &&
           succeeded(sd_event_set_watchdog(manager.loop, true), "feed the watchdog", error);
}

/* The bus's policy cannot keep a stranger's descriptors from a connection with no name, so the
 * second takes none. */
static bool connect_to_system(GError **error) {
    return bus_open(&manager.bus, true, error) && bus_open(&manager.side_bus, false, error) &&
           systemd_connect(error);
}

int main(int argc, char **argv) {
    if (argc > 1 || getuid() != 0) {
        message_print("cordond takes no arguments, and is started by systemd when it is needed");
        return EXIT_USAGE;
    }
    umask(077);
    manager.host = &host;
    manager.workspaces = g_hash_table_new(g_str_hash, g_str_equal);
    if (!manager_load_policy(NULL))
        message_print(manager.policy_error->message);
    g_autoptr(GError) error = NULL;
    if (!make_loop(&error) || !connect_to_system(&error) || !api_serve(manager.bus, &error)) {
        message_print(error->message);
        return EXIT_FAILURE;
    }
    secrets_clear_leftovers();
    volumes_clear_leftovers();
    recovery_start(take_name);
    return sd_event_loop(manager.loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
