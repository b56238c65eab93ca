#include "daemon/engine/life/keeper-link.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/timer.h"
#include "common/base/variant.h"
#include "common/wire/channel.h"

#define ANSWER_USEC (60ULL * G_USEC_PER_SEC)
/* A container engine may have to download the image first, and a project may be large. */
#define FETCH_USEC (3600ULL * G_USEC_PER_SEC)

static void set_status(Workspace *workspace, GVariant *status) {
    keeper_status_clear(&workspace->status);
    workspace->status = keeper_status_read(status);
}

void keeper_disconnect(Workspace *workspace) {
    source_clear(&workspace->keeper_source);
    fd_clear(&workspace->keeper);
    fd_clear(&workspace->network);
    workspace->late_answers = 0;
    set_status(workspace, NULL);
    workspace_change(workspace, CHANGE_KEEPER_DISCONNECTED);
}

static void tell_waiter(Workspace *workspace, const GError *error) {
    DoneFunc done = workspace->on_answer;
    workspace->on_answer = NULL;
    source_clear(&workspace->answer_timer);
    if (done)
        done(workspace->answer_data, error);
}

/* Both the handler and the operation that waits for an answer may end with the workspace freed. If
 * an operation waits, it keeps the workspace alive until it is told, so it is told last. If none
 * does, the workspace is not touched after the handler. */
static void lose_keeper(Workspace *workspace) {
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_FAILED, "the workspace's keeper has ended");
    bool is_awaited = workspace->on_answer != NULL;
    workspace->keeper_handlers->on_lost(workspace);
    if (is_awaited)
        tell_waiter(workspace, error);
}

static int on_keeper(sd_event_source *source, int fd, uint32_t events, void *data) {
    Workspace *workspace = data;
    g_auto(Message) message = {0};
    if (!channel_receive(fd, &message)) {
        lose_keeper(workspace);
    } else if (message_is(&message, KEEPER_STATUS)) {
        set_status(workspace, message.body);
        bool is_late = workspace_is_unheard(workspace);
        workspace_change(workspace, CHANGE_KEEPER_REPORTED);
        if (is_late)
            workspace->keeper_handlers->on_heard_late(workspace);
        if (workspace->status.idle)
            workspace->keeper_handlers->on_idle(workspace);
    } else if (message_is(&message, KEEPER_ANSWER)) {
        g_auto(KeeperAnswer) answer = keeper_answer_read(message.body);
        g_autoptr(GError) error = NULL;
        if (message.fd_count > 0 && workspace->network < 0)
            workspace->network = g_steal_fd(&message.fds[0]);
        if (answer.error)
            error_from_variant(&error, answer.error);
        if (workspace->late_answers > 0)
            workspace->late_answers--;
        else
            tell_waiter(workspace, error);
    }
    return 0;
}

/* Answers come in order, so counting them keeps a late one from passing for the next question's. */
static int on_keeper_silent(sd_event_source *source, uint64_t now, void *data) {
    Workspace *workspace = data;
    g_autoptr(GError) error = NULL;
    workspace->late_answers++;
    fail_unanswered(workspace, &error);
    tell_waiter(workspace, error);
    return 0;
}

static void ask_with(Workspace *workspace, const char *type, GVariant *body, const GArray *fds,
                     DoneFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) owned = g_variant_ref_sink(body ? body : g_variant_new("a{sv}", NULL));
    workspace->on_answer = done;
    workspace->answer_data = data;
    bool may_fetch = workspace->state == WORKSPACE_STARTING && workspace->plan &&
                     !plan_can(workspace->plan, ABILITY_HOST_SYSTEM);
    may_fetch |= g_str_equal(type, KEEPER_FETCH) || g_str_equal(type, KEEPER_SEND);
    timer_set(&workspace->answer_timer, may_fetch ? FETCH_USEC : ANSWER_USEC, on_keeper_silent,
              workspace);
    if (workspace->keeper < 0)
        error_set(&error, ERROR_FAILED, "the workspace is not running");
    if (error || !channel_send_dict(workspace->keeper, type, owned, fds ? (int *)fds->data : NULL,
                                    fds ? fds->len : 0, &error))
        tell_waiter(workspace, error);
}

void keeper_ask(Workspace *workspace, const char *type, GVariant *body, DoneFunc done, void *data) {
    ask_with(workspace, type, body, NULL, done, data);
}

void keeper_take_back(Workspace *workspace, const char *type, GVariant *body) {
    g_autoptr(GVariant) owned = g_variant_ref_sink(body);
    if (workspace->late_answers > 0 &&
        channel_send_dict(workspace->keeper, type, owned, NULL, 0, NULL))
        workspace->late_answers++;
}

void keeper_lend_key(Workspace *workspace, const char *variable, int key, DoneFunc done,
                     void *data) {
    g_autoptr(GArray) fds = g_array_new(false, false, sizeof(int));
    g_array_append_val(fds, key);
    ask_with(workspace, KEEPER_KEY, keeper_key_pack(&(KeeperKey){.variable = variable}), fds, done,
             data);
}

/* Two members of a stack may start at once, and exactly one of them must join the other. A member's
 * namespace comes with its keeper's first answer, and this is called in the same turn of the loop.
 * So whichever is answered second finds the other's namespace here, and the first does not. */
void keeper_join_stack(Workspace *workspace, DoneFunc done, void *data) {
    const Plan *plan = workspace->plan;
    g_autoptr(GArray) networks = g_array_new(false, false, sizeof(int));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **name = plan->peers; *name; name++) {
        const Workspace *peer = manager_find(plan->owner->uid, *name);
        if (peer && peer != workspace && peer->network >= 0 &&
            g_strv_contains((const char *const *)peer->plan->peers, plan->name)) {
            g_array_append_val(networks, peer->network);
            g_strv_builder_add(builder, *name);
        }
    }
    g_auto(GStrv) names = g_strv_builder_end(builder);
    KeeperLink link = {.peers = (const char *const *)names};
    if (names[0])
        ask_with(workspace, KEEPER_LINK, keeper_link_pack(&link), networks, done, data);
    else
        done(data, NULL);
}

void keeper_connect(Workspace *workspace, const KeeperHandlers *handlers, DoneFunc done,
                    void *data) {
    g_autoptr(GError) error = NULL;
    workspace->keeper_handlers = handlers;
    workspace->keeper = channel_connect(workspace->record->id, KEEPER_SOCKET, &error);
    if (workspace->keeper >= 0 &&
        succeeded(sd_event_add_io(manager.loop, &workspace->keeper_source, workspace->keeper,
                                  EPOLLIN, on_keeper, workspace),
                  "watch the keeper", &error))
        keeper_ask(workspace, KEEPER_WATCH, NULL, done, data);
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

bool keeper_start_command(Workspace *workspace, const KeeperExec *request, const int *fds,
                          size_t count, GError **error) {
    if (has_backlog(workspace))
        return fail(error, ERROR_LIMIT_EXCEEDED, "too many commands are waiting to start") ||
               hint(error, "Try again; if it lasts, restart the workspace.");
    if (manager.host->revive_gate)
        manager.host->revive_gate(workspace->plan);
    GVariantBuilder body = DICT_BUILDER;
    keeper_exec_add_sparse(&body, request);
    return (workspace->status.takes_short ? channel_send_short : channel_send)(
        workspace->keeper, KEEPER_EXEC, &body, fds, count, error);
}
