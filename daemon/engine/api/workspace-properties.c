#include "daemon/engine/api/workspace-properties.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/variant.h"
#include "daemon/engine/core/job.h"
#include "daemon/engine/life/health.h"
#include "daemon/engine/life/initializers.h"

static GVariant *text(const char *value) {
    return variant_new_text(value ? value : "");
}

static GVariant *describe_service(const Workspace *workspace) {
    const Record *record = workspace->record;
    GVariant *status = workspace->status;
    const char *state = status ? dict_string(status, "service-state") : "stopped";
    const Plan *plan = workspace->plan;
    if (plan ? !*plan->service_command : !spec_has(record->spec, KEY_SERVICE_COMMAND))
        state = "none";
    else if (record->setup != SETUP_NONE && record->setup != SETUP_DONE)
        state = "held";
    GVariantBuilder dict = DICT_BUILDER;
    dict_add(&dict, "state", "s", *state ? state : "starting");
    dict_add(&dict, "has-check", "b",
             plan ? *plan->health_check != '\0' : spec_has(record->spec, KEY_HEALTH_CHECK));
    dict_add(&dict, "restarts", "u",
             status ? (guint32)MAX(dict_number(status, "service-runs") - 1, 0) : 0);
    dict_add(&dict, "exit-code", "i",
             status ? (gint32)dict_number(status, "service-exit-code") : -1);
    return g_variant_builder_end(&dict);
}

static void add_reading(GVariantBuilder *dict, const char *key, int cgroup, const char *file) {
    g_autofree char *value = kernel_file_read(cgroup, file);
    if (value)
        dict_add(dict, key, "t", g_ascii_strtoull(value, NULL, 10));
}

static void add_traffic(GVariantBuilder *dict, const Workspace *workspace) {
    g_autofree char *path = runtime_path(workspace->record->id, TRAFFIC_FILE);
    g_autoptr(GVariant) traffic = variant_load(path, G_VARIANT_TYPE("(tt)"), NULL);
    guint64 bytes[2] = {0};
    if (!network_is_private(workspace->plan->network))
        return;
    if (traffic)
        g_variant_get(traffic, "(tt)", &bytes[0], &bytes[1]);
    dict_add(dict, "network-sent", "t", bytes[0]);
    dict_add(dict, "network-received", "t", bytes[1]);
}

/* A figure that the host does not measure is left out. */
static GVariant *describe_usage(const Workspace *workspace) {
    GVariant *status = workspace->status;
    GVariantBuilder dict = DICT_BUILDER;
    auto_fd cgroup = status ? open(dict_string(status, "cgroup"), O_DIRECTORY | O_CLOEXEC) : -1;
    if (cgroup >= 0) {
        auto_fd cpu = openat(cgroup, "cpu.stat", O_RDONLY | O_CLOEXEC);
        dict_add(&dict, "cpu-usec", "t", kernel_file_field(cpu, "usage_usec"));
        add_reading(&dict, "memory", cgroup, "memory.current");
        add_reading(&dict, "tasks", cgroup, "pids.current");
        dict_add(&dict, "memory-kills", "t", (guint64)dict_number(status, "memory-kills"));
        dict_add(&dict, "last-memory-kill", "s", dict_string(status, "last-memory-kill"));
        add_traffic(&dict, workspace);
    }
    return g_variant_builder_end(&dict);
}

static GVariant *list_of(GVariant *status, const char *key) {
    g_autofree const char **list = status ? dict_strings(status, key) : NULL;
    return g_variant_new_strv(list, list ? -1 : 0);
}

static GVariant *describe_covers(GVariant *status) {
    g_autoptr(GVariant) covers = status ? g_variant_lookup_value(status, "covers", NULL) : NULL;
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    if (covers)
        FOR_EACH_CHILD (cover, covers)
            g_variant_builder_add_value(&list, cover);
    return g_variant_builder_end(&list);
}

GVariant *workspace_property(const Workspace *workspace, const char *name) {
    const Record *record = workspace->record;
    const Health *health = workspace->health;
    const Plan *plan = workspace->plan;
#define PROPERTY(wanted, value)                                                                    \
    if (g_str_equal(name, wanted))                                                                 \
    return value
    PROPERTY("Name", text(record->name));
    PROPERTY("Id", text(record->id));
    PROPERTY("Owner", text(record->owner_name));
    PROPERTY("OwnerUid", g_variant_new_uint32(record->owner));
    PROPERTY("Backend", text(DAEMON_BACKEND));
    PROPERTY("Stack", text(spec_text(record->spec, KEY_STACK)));
    PROPERTY("Unit", g_variant_new_take_string(unit_keeper(record->id)));
    PROPERTY("ServiceUnit", g_variant_new_take_string(unit_service(record->id)));
    PROPERTY("Slice", g_variant_new_take_string(unit_slice(record->owner, record->id)));
    PROPERTY("State", text(workspace_state(workspace)));
    PROPERTY("Changing", g_variant_new_boolean(workspace->operations.length > 0 ||
                                               recovery_will_start(record->id)));
    PROPERTY("Error", text(workspace->failure));
    PROPERTY("Warnings", list_of(workspace->status, "warnings"));
    PROPERTY("Reminders", list_of(workspace->status, "reminders"));
    PROPERTY("Covers", describe_covers(workspace->status));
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
    PROPERTY("Published", list_of(workspace->status, "published"));
    PROPERTY("Usage", describe_usage(workspace));
    g_assert(g_str_equal(name, "Job"));
    return g_variant_new_object_path(
        workspace->job && job_find_by_path(workspace->job) ? workspace->job : "/");
}

GVariant *workspace_describe(const Workspace *workspace) {
    static const char *const names[] = {"Name",   "Spec",     "Boundary",  "Limits",
                                        "Covers", "Warnings", "Reminders", "Usage"};
    GVariantBuilder builder = DICT_BUILDER;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        dict_put(&builder, names[i], workspace_property(workspace, names[i]));
    return g_variant_ref_sink(g_variant_builder_end(&builder));
}
