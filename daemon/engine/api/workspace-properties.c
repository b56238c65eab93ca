#include "daemon/engine/api/workspace-properties.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/plan/summary.h"
#include "common/wire/properties.h"
#include "daemon/engine/core/job.h"
#include "daemon/engine/life/initializers.h"
#include "daemon/engine/life/recovery.h"

#define SUMMARIZED "Name", "Spec", "Limits", "Covers", "Shortfalls"

static GVariant *text(const char *value) {
    return variant_new_text(value ? value : "");
}

static GVariant *describe_service(const Workspace *workspace) {
    const Record *record = workspace->record;
    const KeeperStatus *status = &workspace->status;
    bool is_running = workspace_is_running(workspace);
    const char *state = is_running ? status->service_state : "stopped";
    const Plan *plan = workspace->plan;
    if (plan ? !*plan->service_command : !spec_has(record->spec, KEY_SERVICE_COMMAND))
        state = "none";
    else if (record->setup != SETUP_NONE && record->setup != SETUP_DONE)
        state = "held";
    return service_property_pack(&(ServiceProperty){
        .state = *state ? state : "starting",
        .has_check = plan ? *plan->health_check != '\0' : spec_has(record->spec, KEY_HEALTH_CHECK),
        .restarts = MAX(status->service_runs, 1) - 1,
        .exit_code = is_running ? status->service_exit_code : -1,
    });
}

/* NULL if the host does not measure it. */
static GVariant *read_figure(int cgroup, const char *file) {
    g_autofree char *value = kernel_file_read(cgroup, file);
    return value ? g_variant_new_uint64(g_ascii_strtoull(value, NULL, 10)) : NULL;
}

static void add_traffic(UsageProperty *usage, const Workspace *workspace) {
    g_autofree char *path = runtime_path(workspace->record->id, TRAFFIC_FILE);
    g_autoptr(GVariant) traffic = variant_load(path, G_VARIANT_TYPE("(tt)"), NULL);
    guint64 sent = 0;
    guint64 received = 0;
    if (traffic)
        g_variant_get(traffic, "(tt)", &sent, &received);
    usage->network_sent = g_variant_new_uint64(sent);
    usage->network_received = g_variant_new_uint64(received);
}

static GVariant *describe_usage(const Workspace *workspace) {
    const KeeperStatus *status = &workspace->status;
    UsageProperty usage = {0};
    if (!workspace_is_running(workspace))
        return usage_property_pack(&usage);
    auto_fd cgroup = open(status->cgroup, O_DIRECTORY | O_CLOEXEC);
    if (cgroup >= 0) {
        auto_fd cpu = openat(cgroup, "cpu.stat", O_RDONLY | O_CLOEXEC);
        usage = (UsageProperty){
            .cpu_usec = g_variant_new_uint64(kernel_file_field(cpu, "usage_usec")),
            .memory = read_figure(cgroup, "memory.current"),
            .tasks = read_figure(cgroup, "pids.current"),
            .memory_kills = g_variant_new_uint64(status->memory_kills),
            .last_memory_kill = status->last_memory_kill,
        };
    }
    const Plan *plan = workspace->plan;
    if (plan && network_is_private(plan->network) && plan_can(plan, ABILITY_GATE))
        add_traffic(&usage, workspace);
    return usage_property_pack(&usage);
}

/* A floating copy, like the other properties. */
static GVariant *describe_covers(const KeeperStatus *status) {
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    if (status->covers)
        FOR_EACH_CHILD (cover, status->covers)
            g_variant_builder_add_value(&list, cover);
    return g_variant_builder_end(&list);
}

/* Takes a floating `boundary`, and adds the properties of those names. */
static GVariant *describe_with(const Workspace *workspace, GVariant *boundary,
                               const char *const *names) {
    GVariantBuilder builder = DICT_BUILDER;
    dict_put(&builder, "Boundary", boundary);
    for (; *names; names++)
        dict_put(&builder, *names, workspace_property(workspace, *names));
    return g_variant_ref_sink(g_variant_builder_end(&builder));
}

/* Every start waits for it, so a plan's mounts are not packed only to be read again. */
static GVariant *summarize(const Workspace *workspace) {
    const Plan *plan = workspace->plan;
    GVariant *stored = workspace->record->boundary;
    g_autoptr(GPtrArray) mounts = plan ? plan_list_mounts(plan, true) : boundary_mounts(stored);
    g_autoptr(GVariant) properties =
        describe_with(workspace, plan ? plan_describe_with(plan, NULL) : stored, ARGV(SUMMARIZED));
    g_auto(GStrv) lines = summary_make(properties, mounts);
    return g_variant_new_strv((const char *const *)lines, -1);
}

GVariant *workspace_property(const Workspace *workspace, const char *name) {
    const Record *record = workspace->record;
    const Health *health = workspace->health;
    const Plan *plan = workspace->plan;
    const char *backend = spec_text(record->spec, KEY_BACKEND);
    GStrv shortfalls = plan ? plan->shortfalls : record->shortfalls;
#define PROPERTY(wanted, value)                                                                    \
    if (g_str_equal(name, wanted))                                                                 \
    return value
    PROPERTY("Name", text(record->name));
    PROPERTY("Id", text(record->id));
    PROPERTY("Owner", text(record->owner_name));
    PROPERTY("OwnerUid", g_variant_new_uint32(record->owner));
    PROPERTY("Backend", text(backend));
    PROPERTY("Shortfalls",
             g_variant_new_strv((const char *const *)shortfalls, shortfalls ? -1 : 0));
    PROPERTY("Stack", text(spec_text(record->spec, KEY_STACK)));
    /* A user's engine has no units. */
    PROPERTY("Unit",
             manager.bus ? g_variant_new_take_string(unit_keeper(record->id)) : text(backend));
    PROPERTY("ServiceUnit",
             manager.bus ? g_variant_new_take_string(unit_service(record->id)) : text(backend));
    PROPERTY("Slice", manager.bus ? g_variant_new_take_string(unit_slice(record->owner, record->id))
                                  : text(""));
    PROPERTY("State", text(workspace_state_word(workspace)));
    PROPERTY("Changing", g_variant_new_boolean(workspace->operations.length > 0 ||
                                               recovery_will_start(record->id)));
    PROPERTY("Error", text(workspace->failure));
    PROPERTY("Warnings", g_variant_new_strv(workspace->status.warnings, -1));
    PROPERTY("Reminders", g_variant_new_strv(workspace->status.reminders, -1));
    PROPERTY("Covers", describe_covers(&workspace->status));
    PROPERTY("Summary", summarize(workspace));
    PROPERTY("Health", text(health_word(health)));
    PROPERTY("HealthExitCode", g_variant_new_int32(health ? health->exit_code : -1));
    PROPERTY("HealthOutput", text(health ? health->output : ""));
    PROPERTY("Setup", text(setup_state_names[record->setup]));
    PROPERTY("SetupError", text(record->setup_error));
    PROPERTY("Initializers", initializers_describe(workspace));
    PROPERTY("Service", describe_service(workspace));
    PROPERTY("Project", text(spec_text(record->spec, KEY_PROJECT)));
    PROPERTY("Spec", spec_to_variant(record->spec));
    PROPERTY("Boundary", plan ? plan_describe(plan) : record->boundary);
    PROPERTY("Limits", plan ? limits_describe(&plan->limits) : record->limits);
    PROPERTY("Published", g_variant_new_strv(workspace->status.published, -1));
    PROPERTY("Usage", describe_usage(workspace));
    g_assert(g_str_equal(name, "Job"));
    return g_variant_new_object_path(
        workspace->job && job_find_by_path(workspace->job) ? workspace->job : "/");
}

GVariant *workspace_describe(const Workspace *workspace) {
    return describe_with(workspace, workspace_property(workspace, "Boundary"),
                         ARGV(SUMMARIZED, "Warnings", "Reminders", "Usage"));
}
