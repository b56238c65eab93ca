#include "daemon/workspace.h"

#include "common/error.h"
#include "common/exec.h"
#include "common/names.h"
#include "daemon/health.h"
#include "daemon/lifecycle.h"
#include "daemon/provision.h"
#include "daemon/support/channel.h"

Workspace *workspace_new(Record *record) {
    Workspace *workspace = g_new0(Workspace, 1);
    workspace->record = record;
    workspace->path = g_build_filename(BUS_WORKSPACES, record->id, NULL);
    workspace->keeper = -1;
    workspace->announced_state = workspace_state(workspace);
    workspace->announced_health = health_word(NULL);
    g_hash_table_insert(manager.workspaces, workspace->path + sizeof BUS_WORKSPACES, workspace);
    return workspace;
}

void workspace_free(Workspace *workspace) {
    workspace_disconnect(workspace);
    g_hash_table_remove(manager.workspaces, workspace->record->id);
    record_free(workspace->record);
    g_free(workspace->path);
    g_free(workspace->failure);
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
    g_clear_pointer(&workspace->status, g_variant_unref);
    g_clear_pointer(&workspace->plan, plan_free);
}

static bool tell_waiter(Workspace *workspace, const GError *error) {
    void (*done)(void *, const GError *) = workspace->on_first_status;
    workspace->on_first_status = NULL;
    if (done)
        done(workspace->first_status_data, error);
    return done != NULL;
}

static int on_keeper(sd_event_source *source, int fd, uint32_t events, void *data) {
    Workspace *workspace = data;
    g_auto(Message) message = {0};
    if (!channel_receive(fd, &message)) {
        g_autoptr(GError) error = NULL;
        error_set(&error, ERROR_FAILED, "the workspace's keeper has ended");
        workspace_disconnect(workspace);
        if (!tell_waiter(workspace, error))
            lifecycle_clean_up(workspace);
    } else if (message_is(&message, "status")) {
        g_clear_pointer(&workspace->status, g_variant_unref);
        workspace->status = g_steal_pointer(&message.body);
        tell_waiter(workspace, NULL);
    }
    return 0;
}

void workspace_connect(Workspace *workspace, void (*done)(void *data, const GError *error),
                       void *data) {
    g_autoptr(GError) error = NULL;
    workspace->on_first_status = done;
    workspace->first_status_data = data;
    workspace->keeper = channel_connect(workspace->record->id, &error);
    if (workspace->keeper < 0 || !channel_send(workspace->keeper, "watch", NULL, NULL, 0, &error) ||
        !succeeded(sd_event_add_io(manager.loop, &workspace->keeper_source, workspace->keeper,
                                   EPOLLIN, on_keeper, workspace),
                   "watch the keeper", &error))
        tell_waiter(workspace, error);
}

bool workspace_exec(Workspace *workspace, GVariantBuilder *request, const int *fds,
                    GError **error) {
    return channel_send(workspace->keeper, "exec", request, fds, EXEC_FD_COUNT, error);
}
