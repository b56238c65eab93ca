#include "client/backends/instance.h"
#include "common/base/error.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/spec/file-list.h"
#include "common/wire/bus-names.h"

static bool is_bare(const Instance *instance) {
    return !(instance->abilities & ABILITY_FILES);
}

static void add_service(GVariantBuilder *dict, const Instance *instance, bool is_running,
                        bool is_set_up) {
    const Plan *plan = instance->plan;
    g_autofree char *path = instance_runtime_path(instance, SERVICE_STATE);
    g_autoptr(GVariant) saved = is_running && stop_pipe_is_held(instance, SERVICE_STOP_PIPE)
                                    ? variant_load(path, G_VARIANT_TYPE_VARDICT, NULL)
                                    : NULL;
    const char *state = !*plan->service_command ? "none"
                        : !is_set_up            ? "held"
                        : saved                 ? dict_string(saved, "state")
                                                : "stopped";
    dict_put(dict, "Service",
             g_variant_new_parsed(
                 "{'state': <%s>, 'has-check': <%b>, 'restarts': <%u>, 'exit-code': <%i>}", state,
                 *plan->health_check != '\0', saved ? (guint32)dict_number(saved, "restarts") : 0,
                 saved ? (gint32)dict_number(saved, "exit-code") : -1));
    dict_add(dict, "ServiceUnit", "s", instance->backend->name);
    dict_add(dict, "Health", "s", saved ? dict_string(saved, "health") : "none");
    dict_add(dict, "HealthExitCode", "i",
             saved ? (gint32)dict_number(saved, "health-exit-code") : -1);
    dict_add(dict, "HealthOutput", "s", saved ? dict_string(saved, "health-output") : "");
}

static GVariant *describe_warnings(const Instance *instance) {
    GVariantBuilder warnings = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    if (is_bare(instance))
        g_variant_builder_add(
            &warnings, "s",
            "there is no isolation: commands run as you, with all your files, keys and network");
    for (char **warning = instance->plan->warnings; *warning; warning++)
        g_variant_builder_add(&warnings, "s", *warning);
    return g_variant_builder_end(&warnings);
}

GVariant *instance_describe(const Instance *instance) {
    const Plan *plan = instance->plan;
    const char *project = spec_text(instance->spec, KEY_PROJECT);
    bool is_running = instance_is_running(instance);
    bool was_cut =
        g_str_equal(instance->setup, "running") && !stop_pipe_is_held(instance, SETUP_STOP_PIPE);
    g_autofree const char **published = dict_strings(plan->network, "publish");
    g_autofree char *job = NULL;
    sd_bus_path_encode(BUS_JOBS, instance->name, &job);

    GVariantBuilder dict = DICT_BUILDER;
    dict_add(&dict, "Name", "s", instance->name);
    dict_add(&dict, "Id", "s", instance->id);
    dict_add(&dict, "Owner", "s", plan->owner->name);
    dict_add(&dict, "OwnerUid", "u", plan->owner->uid);
    dict_add(&dict, "Backend", "s", instance->backend->name);
    dict_add(&dict, "Stack", "s", "");
    dict_add(&dict, "Shortfalls", "^as", instance->shortfalls);
    dict_add(&dict, "Unit", "s", instance->backend->name);
    dict_add(&dict, "State", "s", is_running ? "running" : "stopped");
    dict_add(&dict, "Project", "s", project ? project : "");
    dict_add(&dict, "Setup", "s", was_cut ? "interrupted" : instance->setup);
    dict_add(&dict, "SetupError", "s", was_cut ? "setup was interrupted" : instance->setup_error);
    dict_add(&dict, "Job", "o", job);
    dict_put(&dict, "Warnings", describe_warnings(instance));
    dict_put(&dict, "Limits", limits_describe(&plan->limits));
    dict_add(&dict, "Usage", "a{sv}", NULL);
    dict_put(&dict, "Published",
             g_variant_new_strv(published, stop_pipe_is_held(instance, PORTS_STOP_PIPE) ? -1 : 0));
    add_service(&dict, instance, is_running,
                g_strv_contains(ARGV("none", "done"), instance->setup));
    return g_variant_builder_end(&dict);
}

/* With no isolation, the truth is one mount. */
static GVariant *describe_boundary(const Instance *instance) {
    Plan shown = *instance->plan;
    g_autoptr(Plan) bare = plan_new();
    plan_add_mount(bare, (PlanMount){MOUNT_HOST, "/", "/", (char *)keys[KEY_BACKEND].name,
                                     .in_view = {true, true}});
    if (is_bare(instance)) {
        static char *everything[] = {"*", NULL};
        shown.mounts = bare->mounts;
        shown.show = everything;
        shown.hidden_edition = file_list_edition;
    }
    return g_variant_ref_sink(plan_describe(&shown));
}

GVariant *instance_property(const Instance *instance, const char *name, GError **error) {
    g_autoptr(GVariant) boundary = describe_boundary(instance);
    if (g_str_equal(name, "Boundary"))
        return g_steal_pointer(&boundary);
    if (g_str_equal(name, "Spec"))
        return g_variant_ref_sink(spec_to_variant(instance->spec));
    if (g_str_equal(name, "Covers"))
        return is_bare(instance) ? g_variant_ref_sink(g_variant_new("aa{sv}", NULL))
                                 : boundary_list_covers(boundary, true, error);
    g_autoptr(GVariant) all = g_variant_ref_sink(instance_describe(instance));
    GVariant *value = g_variant_lookup_value(all, name, NULL);
    if (!value)
        error_set(error, ERROR_NOT_SUPPORTED, "the back end %s has no %s", instance->backend->name,
                  name);
    return value;
}

GVariant *instance_describe_all(const Instance *instance, GError **error) {
    static const char *const large[] = {UNLISTED_PROPERTIES};
    g_autoptr(GVariant) listed = g_variant_ref_sink(instance_describe(instance));
    g_auto(GVariantDict) all = G_VARIANT_DICT_INIT(listed);
    for (size_t i = 0; i < G_N_ELEMENTS(large); i++) {
        g_autoptr(GVariant) value = instance_property(instance, large[i], error);
        if (!value)
            return NULL;
        g_variant_dict_insert_value(&all, large[i], value);
    }
    return g_variant_ref_sink(g_variant_dict_end(&all));
}
