#include "tests/unit/fake-host.h"

#include <string.h>
#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/wire/channel.h"
#include "common/wire/exec.h"
#include "daemon/engine/core/disk.h"
#include "daemon/engine/life/health.h"
#include "daemon/engine/life/keeper-link.h"
#include "daemon/engine/life/recovery.h"

enum { OWNER = 1000 };

FakeHost fake;

typedef struct {
    char *id;
    int listener, connection;
    sd_event_source *listening, *reading;
    unsigned service_runs;
    bool has_service;
} FakeKeeper;

static GHashTable *keepers; /* by id */
static char *folder;
static bool is_waiting_in_vain, keepers_are_paused;

/* Notes the step, and gives its failure or NULL. */
static GError *take_step(const char *name) {
    GError *error = NULL;
    g_string_append_printf(fake.steps, "%s ", name);
    if (++fake.count == fake.fail_at || g_strcmp0(name, fake.failing) == 0) {
        fake.failed = g_intern_string(name);
        error_set(&error, ERROR_FAILED, "%s was made to fail", name);
    }
    return error;
}

typedef struct {
    DoneFunc done;
    ResultFunc with_account;
    void *data;
    GError *error;
} Answer;

static int on_turn(sd_event_source *source, void *data) {
    g_autofree Answer *answer = data;
    g_autoptr(GError) error = answer->error;
    g_autoptr(Account) account = fake_account();
    g_autoptr(GVariant) result = g_variant_ref_sink(account_to_variant(account));
    sd_event_source_disable_unref(source);
    if (answer->done)
        answer->done(answer->data, error);
    else
        answer->with_account(answer->data, error ? NULL : result, error);
    return 0;
}

static void answer_later(Answer answer) {
    sd_event_source *source = NULL;
    g_assert_cmpint(
        sd_event_add_defer(manager.loop, &source, on_turn, g_memdup2(&answer, sizeof answer)), >=,
        0);
}

/* Keepers */

static void hang_up(FakeKeeper *keeper) {
    source_clear(&keeper->reading);
    fd_clear(&keeper->connection);
}

static void keeper_free(void *data) {
    g_autofree FakeKeeper *keeper = data;
    hang_up(keeper);
    source_clear(&keeper->listening);
    fd_clear(&keeper->listener);
    g_free(keeper->id);
}

static void send_status(const FakeKeeper *keeper) {
    KeeperStatus status = {.can_freeze = true,
                           .service_runs = keeper->service_runs,
                           .service_state = keeper->has_service    ? "running"
                                            : keeper->service_runs ? "stopped"
                                                                   : ""};
    channel_send_dict(keeper->connection, KEEPER_STATUS, keeper_status_pack(&status), NULL, 0,
                      NULL);
}

static int on_message(sd_event_source *source, int fd, uint32_t events, void *data) {
    FakeKeeper *keeper = data;
    g_auto(Message) message = {0};
    const char *type = "";
    if (!channel_receive(fd, &message)) {
        hang_up(keeper);
        return 0;
    }
    g_variant_lookup(message.body, "type", "&s", &type);
    g_autoptr(GError) error = take_step(type);
    if (g_strcmp0(type, fake.unanswered) == 0) {
        is_waiting_in_vain = true;
    } else if (message_is(&message, KEEPER_EXEC)) {
        exec_report_write(message.fds[EXEC_STATUS], error != NULL, false, "");
    } else if (error && message_is(&message, KEEPER_WATCH)) {
        /* A keeper that cannot build does not answer: it ends. */
        fake_kill_keeper(keeper->id);
    } else {
        send_status(keeper);
        KeeperAnswer answer = {.error = error ? error_to_variant(error) : NULL};
        channel_send_dict(fd, KEEPER_ANSWER, keeper_answer_pack(&answer), NULL, 0, NULL);
    }
    return 0;
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *data) {
    FakeKeeper *keeper = data;
    hang_up(keeper);
    keeper->connection = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    return sd_event_add_io(manager.loop, &keeper->reading, keeper->connection,
                           keepers_are_paused ? 0 : EPOLLIN, on_message, keeper);
}

void fake_pause_keeper(const char *id, bool is_paused) {
    const FakeKeeper *keeper = g_hash_table_lookup(keepers, id);
    keepers_are_paused = is_paused;
    sd_event_source_set_io_events(keeper->reading, is_paused ? 0 : EPOLLIN);
}

bool fake_has_keeper(const char *id) {
    return g_hash_table_contains(keepers, id);
}

bool fake_has_service(const char *id) {
    const FakeKeeper *keeper = g_hash_table_lookup(keepers, id);
    return keeper && keeper->has_service;
}

void fake_kill_keeper(const char *id) {
    g_assert_true(g_hash_table_remove(keepers, id));
}

/* The Host */

Account *fake_account(void) {
    g_autoptr(GVariant) account =
        g_variant_parse(ACCOUNT_VARIANT_TYPE,
                        "(1000, 1000, 'ana', '/home/ana', [1000], '/home/ana', ['/home/ana'], [])",
                        NULL, NULL, NULL);
    return account_from_variant(account);
}

static void find_account(uid_t payer, const char *user, ResultFunc done, void *data) {
    answer_later((Answer){NULL, done, data, take_step("find_account")});
}

static void start_keeper(const Plan *plan, DoneFunc done, void *data) {
    GError *error = take_step("start_keeper");
    g_assert_false(fake_has_keeper(plan->id));
    if (!error) {
        FakeKeeper *keeper = g_new(FakeKeeper, 1);
        *keeper = (FakeKeeper){g_strdup(plan->id), channel_listen(plan->id, &error), -1};
        g_assert_no_error(error);
        sd_event_add_io(manager.loop, &keeper->listening, keeper->listener, EPOLLIN, on_connection,
                        keeper);
        g_hash_table_insert(keepers, keeper->id, keeper);
    }
    answer_later((Answer){done, NULL, data, error});
}

static void start_gate(const Plan *plan, DoneFunc done, void *data) {
    answer_later((Answer){done, NULL, data, take_step("start_gate")});
}

static void start_service(const Plan *plan, DoneFunc done, void *data) {
    GError *error = take_step("start_service");
    FakeKeeper *keeper = g_hash_table_lookup(keepers, plan->id);
    g_assert_nonnull(keeper);
    if (!error && keeper->has_service) {
        error_set(&error, ERROR_EXISTS, "the service is running");
    } else if (!error) {
        keeper->has_service = true;
        keeper->service_runs++;
        send_status(keeper);
    }
    answer_later((Answer){done, NULL, data, error});
}

static gboolean stop_part(void *id, void *data, void *unit) {
    FakeKeeper *keeper = data;
    g_autofree char *slice = unit_slice(OWNER, id);
    g_autofree char *service = unit_service(id);
    if (g_str_equal(unit, service)) {
        keeper->has_service = false;
        send_status(keeper);
    }
    return g_str_equal(unit, slice);
}

static void stop_unit(const char *unit, DoneFunc done, void *data) {
    GError *error = take_step("stop_unit");
    if (!error)
        g_hash_table_foreach_remove(keepers, stop_part, (void *)unit);
    answer_later((Answer){done, NULL, data, error});
}

static void limit_workspace(const Plan *plan, DoneFunc done, void *data) {
    answer_later((Answer){done, NULL, data, take_step("limit_workspace")});
}

static void limit_owner(uid_t owner, DoneFunc done, void *data) {
    answer_later((Answer){done, NULL, data, take_step("limit_owner")});
}

static void delete_files(const char *parent, const char *name, uid_t owner, DoneFunc done,
                         void *data) {
    GError *error = take_step("delete_files");
    g_autofree char *path = g_build_filename(parent, name, NULL);
    if (!error)
        process_succeeds((Process){ARGV("find", path, "-mindepth", name ? "1" : "2", "-delete")},
                         &error);
    answer_later((Answer){done, NULL, data, error});
}

static void log_event(Event event, EventSubject subject, const char *const *fields,
                      const char *text) {
    g_string_append_printf(fake.events, "%s\n", text);
}

static const Host host = {
    .find_account = find_account,
    .start_keeper = start_keeper,
    .start_gate = start_gate,
    .start_service = start_service,
    .stop_unit = stop_unit,
    .limit_workspace = limit_workspace,
    .limit_owner = limit_owner,
    .delete_files = delete_files,
    .log = log_event,
};

/* The engine */

static gboolean is_busy(void *id, void *data, void *unused) {
    const Workspace *workspace = data;
    return (workspace->operations.length > 0 || workspace->provision) &&
           !(keepers_are_paused && workspace->answer_timer);
}

void fake_settle(void) {
    is_waiting_in_vain = false;
    while (sd_event_run(manager.loop, 0) > 0 ||
           ((disk_is_busy() ||
             (!is_waiting_in_vain && g_hash_table_find(manager.workspaces, is_busy, NULL))) &&
            sd_event_run(manager.loop, UINT64_MAX) >= 0))
        continue;
}

void fake_reset(void) {
    fake =
        (FakeHost){g_string_truncate(fake.steps, 0), .events = g_string_truncate(fake.events, 0)};
}

static void on_ready(void) {
}

void fake_start(void) {
    folder = g_dir_make_tmp("cordon-XXXXXX", NULL);
    g_autofree char *state = g_build_filename(folder, "state", NULL);
    g_autofree char *runtime = g_build_filename(folder, "run", NULL);
    g_setenv(STATE_VARIABLE, state, true);
    g_setenv(RUNTIME_VARIABLE, runtime, true);
    g_assert_no_errno(g_mkdir_with_parents(WORKSPACES_DIR, 0700));
    g_assert_no_errno(g_mkdir_with_parents(runtime, 0700));
    if (!manager.loop) {
        g_assert_cmpint(sd_event_default(&manager.loop), >=, 0);
        manager.host = &host;
        manager.policy = policy_new_default();
        manager.workspaces = g_hash_table_new(g_str_hash, g_str_equal);
        keepers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, keeper_free);
        fake = (FakeHost){g_string_new(NULL), .events = g_string_new(NULL)};
    }
    fake_reset();
}

static void forget_workspaces(void) {
    g_autoptr(GPtrArray) all = manager_list(0);
    FOR_EACH (Workspace, workspace, all) {
        g_assert_false(is_busy(NULL, workspace, NULL));
        keeper_disconnect(workspace);
        g_clear_pointer(&workspace->health, health_free);
        plan_free(workspace->plan);
        workspace_free(workspace);
    }
}

void fake_restart_engine(void) {
    forget_workspaces();
    fake_settle();
    recovery_start(on_ready);
    fake_settle();
}

void fake_end(void) {
    keepers_are_paused = false;
    forget_workspaces();
    g_hash_table_remove_all(keepers);
    fake_settle();
    g_assert_true(process_succeeds((Process){ARGV("rm", "-r", folder)}, NULL));
    g_clear_pointer(&folder, g_free);
}
