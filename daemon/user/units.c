#include "daemon/user/units.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/address.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/spec/far.h"
#include "daemon/engine/core/workspace.h"
#include "daemon/user/environment.h"
#include "daemon/user/git-step.h"
#include "daemon/user/launcher.h"
#include "daemon/user/parts.h"
#include "daemon/user/probe.h"
#include "daemon/user/program.h"
#include "daemon/user/scope.h"

/* A keeper may have a container to remove. */
enum { KEEPER_STOP_SECONDS = 30, GATE_STOP_SECONDS = 5 };

/* Its workspace is in an operation, and so stays. */
typedef struct {
    const Record *record;
    DoneFunc done;
    void *data;
} Stop;

void units_start_keeper(const Plan *plan, DoneFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) environment = environment_for(plan->backend, plan->id);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const Workspace *workspace = g_hash_table_lookup(manager.workspaces, plan->id);
    if (!workspace->record->holder)
        far_remove_marker(plan->id, FAR_THROWAWAY);
    if (!environment_pin(plan->backend, plan->id, environment, &error) ||
        (backend_is_far(plan->backend) && workspace->record->holder &&
         !far_write_marker(plan->id, FAR_THROWAWAY, "", &error)) ||
        (scope_is_wanted(plan) && !scope_add_command(builder, plan, &error))) {
        done(data, error);
        return;
    }
    g_strv_builder_add_many(builder, USER_KEEPER_PROGRAM, "run", plan->id,
                            workspace->record->setup == SETUP_RUNNING ? "fresh" : NULL, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    part_start((Part){plan->id, PART_KEEPER, (const char *const *)argv, environment}, done, data);
}

void units_start_gate(const Plan *plan, DoneFunc done, void *data) {
    g_autoptr(GError) error = NULL;
    g_autofree char *path = runtime_path(plan->id, GATE_SOCKET);
    bool has_gate = plan_can(plan, ABILITY_GATE);
    auto_fd listener = has_gate ? unix_listen(path, SOCK_SEQPACKET) : -1;
    if (listener >= 0)
        part_spawn((Part){plan->id, PART_GATE_SOCKET,
                          ARGV(own_path(ENGINE_PROGRAM), PART_GATE_SOCKET, plan->id), environ},
                   listener, &error);
    else if (has_gate)
        error_set_errno(&error, "cannot listen on %s", path);
    done(data, error);
}

void units_revive_gate(const Plan *plan) {
    auto_fd holder = part_open(plan->id, PART_GATE_SOCKET);
    if (holder >= 0 || !network_is_private(plan->network))
        return;
    g_autofree char *path = runtime_path(plan->id, GATE_SOCKET);
    unlink(path);
    units_start_gate(plan, print_failure, NULL);
}

void units_start_service(const Plan *plan, DoneFunc done, void *data) {
    part_start((Part){plan->id, PART_SERVICE,
                      ARGV(own_path(ENGINE_PROGRAM), PART_SERVICE, plan->id), environ},
               done, data);
}

static Stop *stop_new(const Record *record, DoneFunc done, void *data) {
    return g_memdup2(&(Stop){record, done, data}, sizeof(Stop));
}

static const char *backend_of(const Stop *stop) {
    return spec_text(stop->record->spec, KEY_BACKEND);
}

static void ask_keeper(Stop *stop, const char *verb, ResultFunc done) {
    g_auto(GStrv) environment = environment_for(backend_of(stop), stop->record->id);
    program_run(ARGV(USER_KEEPER_PROGRAM, verb, stop->record->id, backend_of(stop)), environment,
                done, stop);
}

/* It is no failure that a part had ended, or had to be killed. */
static void on_last_stopped(void *data, const GError *error) {
    g_autofree Stop *stop = data;
    stop->done(stop->data, error_unless(error_unless(error, ERROR_NOT_FOUND), ERROR_CANCELLED));
}

static void on_destroyed(void *data, GVariant *output, const GError *error) {
    Stop *stop = data;
    /* Nothing runs in what is left, and the next start replaces it. */
    print_failure(NULL, error);
    part_stop(stop->record->id, PART_GATE_SOCKET, GATE_STOP_SECONDS, on_last_stopped, stop);
}

static void on_keeper_stopped(void *data, const GError *error) {
    Stop *stop = data;
    g_autofree char *cause = runtime_path(stop->record->id, "error");
    if (error || access(cause, F_OK) == 0)
        probe_forget(backend_of(stop), stop->record->id);
    if (error && !backend_is_far(backend_of(stop)))
        ask_keeper(stop, "destroy", on_destroyed);
    else
        on_destroyed(stop, NULL, NULL);
}

static void on_service_stopped(void *data, const GError *ignored) {
    Stop *stop = data;
    part_stop(stop->record->id, PART_KEEPER, KEEPER_STOP_SECONDS, on_keeper_stopped, stop);
}

static bool is_named(const char *unit, char *name) {
    g_autofree char *owned = name;
    return g_str_equal(unit, owned);
}

static void stop_service(const char *id, DoneFunc done, Stop *stop) {
    g_autofree char *marker = runtime_path(id, SERVICE_STOP_MARKER);
    mknod(marker, S_IFREG | 0600, 0);
    part_stop(id, PART_SERVICE, SERVICE_STOP_SECONDS + 5, done, stop);
}

void units_stop(const char *unit, DoneFunc done, void *data) {
    if (git_step_stop(unit, done, data))
        return;
    GHashTableIter each;
    const Workspace *workspace = NULL;
    g_hash_table_iter_init(&each, manager.workspaces);
    while (g_hash_table_iter_next(&each, NULL, (void **)&workspace)) {
        const Record *record = workspace->record;
        if (is_named(unit, unit_gate(record->id, "service")))
            part_stop(record->id, PART_GATE, GATE_STOP_SECONDS, on_last_stopped,
                      stop_new(NULL, done, data));
        else if (is_named(unit, unit_service(record->id)))
            stop_service(record->id, on_last_stopped, stop_new(NULL, done, data));
        else if (is_named(unit, unit_slice(record->owner, record->id)))
            stop_service(record->id, on_service_stopped, stop_new(record, done, data));
        else
            continue;
        return;
    }
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_NOT_FOUND, "there is no %s", unit);
    done(data, error);
}

static void on_removed(void *data, GVariant *output, const GError *error) {
    g_autofree Stop *stop = data;
    stop->done(stop->data, error);
}

void units_remove_elsewhere(const Workspace *workspace, DoneFunc done, void *data) {
    const Record *record = workspace->record;
    /* A back end that has the host's files live stores nothing of its own. */
    if (backend_is_container(spec_text(record->spec, KEY_BACKEND)) &&
        (record->lacking & ABILITY_MOUNTS))
        ask_keeper(stop_new(record, done, data), "remove", on_removed);
    else
        done(data, NULL);
}

void units_stop_elsewhere(const Workspace *workspace, DoneFunc done, void *data) {
    if (!workspace->record->holder)
        far_remove_marker(workspace->record->id, FAR_THROWAWAY);
    if (backend_is_far(spec_text(workspace->record->spec, KEY_BACKEND)))
        ask_keeper(stop_new(workspace->record, done, data), "destroy", on_removed);
    else
        done(data, NULL);
}
