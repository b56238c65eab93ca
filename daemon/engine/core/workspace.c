#include "daemon/engine/core/workspace.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/timer.h"
#include "common/base/variant.h"
#include "common/wire/bus-names.h"
#include "common/wire/channel.h"
#include "daemon/engine/life/health.h"
#include "daemon/engine/life/lifecycle.h"
#include "daemon/engine/life/provision.h"

#define ANSWER_USEC (60ULL * G_USEC_PER_SEC)

/* Beside the runtime folder, which goes with the units. */
static char *failure_path(const Workspace *workspace) {
    return g_strconcat(RUNTIME_DIR "/", workspace->record->id, ".failed", NULL);
}

void workspace_set_failure(Workspace *workspace, const char *message) {
    g_autofree char *path = failure_path(workspace);
    g_free(workspace->failure);
    workspace->failure = g_strdup(message);
    if (message)
        g_file_set_contents(path, message, -1, NULL);
    else
        unlink(path);
}

Workspace *workspace_new(Record *record) {
    Workspace *workspace = g_new0(Workspace, 1);
    workspace->record = record;
    workspace->path = g_build_filename(BUS_WORKSPACES, record->id, NULL);
    workspace->keeper = workspace->network = workspace->spare = -1;
    g_autofree char *failure = failure_path(workspace);
    g_file_get_contents(failure, &workspace->failure, NULL, NULL);
    workspace->announced_state = workspace_state(workspace);
    workspace->announced_health = health_word(NULL);
    g_hash_table_insert(manager.workspaces, workspace->path + sizeof BUS_WORKSPACES, workspace);
    return workspace;
}

void workspace_free(Workspace *workspace) {
    workspace_disconnect(workspace);
    workspace_set_failure(workspace, NULL);
    g_hash_table_remove(manager.workspaces, workspace->record->id);
    record_free(workspace->record);
    g_free(workspace->path);
    g_free(workspace->job);
    g_free(workspace);
}

const char *workspace_state(const Workspace *workspace) {
    return workspace->status ? "running" : workspace->failure ? "failed" : "stopped";
}

EventSubject workspace_subject(const Workspace *workspace) {
    return (EventSubject){workspace->record->id, workspace->record->name, workspace->record->owner};
}

void workspace_disconnect(Workspace *workspace) {
    provision_interrupt(workspace, "the workspace stopped");
    g_clear_pointer(&workspace->health, health_free);
    source_clear(&workspace->keeper_source);
    fd_clear(&workspace->keeper);
    fd_clear(&workspace->spare);
    fd_clear(&workspace->network);
    workspace->is_linked = false;
    g_clear_pointer(&workspace->status, g_variant_unref);
    g_clear_pointer(&workspace->plan, plan_free);
}

static void tell_waiter(Workspace *workspace, const GError *error) {
    KeeperFunc done = workspace->on_answer;
    workspace->on_answer = NULL;
    source_clear(&workspace->answer_timer);
    if (done)
        done(workspace->answer_data, error);
}

static void lose_keeper(Workspace *workspace, const char *how) {
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_FAILED, "the workspace's keeper %s", how);
    workspace_disconnect(workspace);
    /* Queued first, since either call may end with the workspace freed. */
    bool is_awaited = workspace->on_answer != NULL;
    lifecycle_clean_up(workspace);
    if (is_awaited)
        tell_waiter(workspace, error);
}

static int on_keeper(sd_event_source *source, int fd, uint32_t events, void *data) {
    Workspace *workspace = data;
    g_auto(Message) message = {0};
    if (!channel_receive(fd, &message)) {
        lose_keeper(workspace, "has ended");
    } else if (message_is(&message, "status")) {
        g_clear_pointer(&workspace->status, g_variant_unref);
        workspace->status = g_steal_pointer(&message.body);
        if (dict_bool(workspace->status, "idle"))
            lifecycle_stop_if_idle(workspace);
    } else if (message_is(&message, "answer")) {
        g_autoptr(GVariant) failure =
            g_variant_lookup_value(message.body, "error", ERROR_VARIANT_TYPE);
        g_autoptr(GError) error = NULL;
        if (message.fd_count > 0 && workspace->network < 0)
            workspace->network = g_steal_fd(&message.fds[0]);
        if (failure)
            error_from_variant(&error, failure);
        tell_waiter(workspace, error);
    }
    return 0;
}

static int on_keeper_silent(sd_event_source *source, uint64_t now, void *workspace) {
    lose_keeper(workspace, "does not answer");
    return 0;
}

static void ask_with(Workspace *workspace, const char *type, GVariantBuilder *body,
                     const GArray *fds, KeeperFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    workspace->on_answer = done;
    workspace->answer_data = data;
    timer_set(&workspace->answer_timer, ANSWER_USEC, on_keeper_silent, workspace);
    if (workspace->keeper < 0)
        error_set(&error, ERROR_FAILED, "the workspace is not running");
    if (error || !channel_send(workspace->keeper, type, body, fds ? (int *)fds->data : NULL,
                               fds ? fds->len : 0, &error))
        tell_waiter(workspace, error);
}

void workspace_ask(Workspace *workspace, const char *type, GVariantBuilder *body, KeeperFunc done,
                   void *data) {
    ask_with(workspace, type, body, NULL, done, data);
}

void workspace_link(Workspace *workspace, KeeperFunc done, void *data) {
    const Plan *plan = workspace->plan;
    g_autoptr(GArray) networks = g_array_new(false, false, sizeof(int));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **name = plan->peers; *name; name++) {
        const Workspace *peer = manager_find(plan->owner->uid, *name);
        if (peer && peer->is_linked && peer->network >= 0 &&
            g_strv_contains((const char *const *)peer->plan->peers, plan->name)) {
            g_array_append_val(networks, peer->network);
            g_strv_builder_add(builder, *name);
        }
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_auto(GVariantBuilder) body = DICT_BUILDER;
    dict_add(&body, "peers", "^as", names);
    workspace->is_linked = true;
    if (names[0])
        ask_with(workspace, "link", &body, networks, done, data);
    else
        done(data, NULL);
}

void workspace_connect(Workspace *workspace, KeeperFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    workspace->keeper = channel_connect(workspace->record->id, KEEPER_SOCKET, &error);
    if (workspace->keeper >= 0 &&
        succeeded(sd_event_add_io(manager.loop, &workspace->keeper_source, workspace->keeper,
                                  EPOLLIN, on_keeper, workspace),
                  "watch the keeper", &error))
        workspace_ask(workspace, "watch", NULL, done, data);
    else
        done(data, error);
}

static int unread_bytes(const Workspace *workspace) {
    int bytes = 0;
    return ioctl(workspace->keeper, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

/* An owner can stall its own keepers, and what is queued for them is the daemon's to pay for. */
static bool has_backlog(const Workspace *workspace) {
    enum { OWNER_BACKLOG_BYTES = 128 * 1024 }; /* some 170 messages */
    if (unread_bytes(workspace) == 0)
        return false;
    g_autoptr(GPtrArray) owned = manager_list(workspace->record->owner);
    int total = 0;
    FOR_EACH (Workspace, each, owned)
        total += unread_bytes(each);
    return total > OWNER_BACKLOG_BYTES;
}

bool workspace_exec(Workspace *workspace, GVariantBuilder *request, const int *fds, size_t count,
                    GError **error) {
    if (has_backlog(workspace))
        return fail(error, ERROR_LIMIT_EXCEEDED, "too many commands are waiting to start") ||
               hint(error, "Try again; if it lasts, restart the workspace.");
    return channel_send(workspace->keeper, "exec", request, fds, count, error);
}
