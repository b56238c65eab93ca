#include "common/plan.h"

#include <string.h>

#include "common/error.h"
#include "common/names.h"
#include "common/path.h"
#include "common/quantity.h"
#include "common/variant.h"

static bool check_owner(const Account *owner, GError **error) {
    static const char *const taken[] = {"/usr", "/etc", "/proc", "/dev", "/sys", (AGENT_HOME)};
    if (owner->uid == 0)
        return fail(error, ERROR_REFUSED, "root cannot own a workspace") ||
               hint(error, "Name the user to act for, with --user.");
    for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
        if (path_is_within(owner->home, taken[i]) || path_is_within(owner->real_home, taken[i]) ||
            path_is_within(taken[i], owner->home))
            return fail(error, ERROR_NOT_SUPPORTED,
                        "the home of %s, %s, overlaps %s, which a workspace needs for itself",
                        owner->name, owner->home, taken[i]) ||
                   hint(error, "An administrator can move it: usermod --move-home --home DIR %s",
                        owner->name);
    return true;
}

static bool plan_image(Plan *plan, const Spec *spec, const Policy *policy, GError **error) {
    const char *image =
        spec_has(spec, KEY_IMAGE) ? spec_text(spec, KEY_IMAGE) : policy->default_image;
    if (policy->allowed_images &&
        !g_strv_contains((const char *const *)policy->allowed_images, image))
        return fail(error, ERROR_REFUSED, "workspace.image: '%s' is not an allowed image", image) ||
               hint(error, "An administrator can add it to allowed-images in " POLICY_FILE ".");
    if (!g_str_equal(image, "host"))
        return fail(error, ERROR_NOT_SUPPORTED, "workspace.image: there is no image '%s'", image) ||
               hint(error, "The only image is host, this machine's own system.");
    plan->image = g_strdup(image);
    return true;
}

/* A default gives way to a ceiling; a limit that was asked for is refused. */
static bool fit_limit(const Spec *spec, KeyId id, double for_workspace, double for_user,
                      double *limit, GError **error) {
    bool user_is_lower = for_user > 0 && (for_workspace == 0 || for_user < for_workspace);
    double ceiling = user_is_lower ? for_user : for_workspace;
    *limit = spec_number(spec, id);
    if (ceiling == 0 || *limit <= ceiling)
        return true;
    if (!spec_has(spec, id)) {
        *limit = ceiling;
        return true;
    }
    g_autofree char *most =
        id == KEY_MEMORY ? format_bytes((guint64)ceiling) : g_strdup_printf("%.15g", ceiling);
    return fail(error, ERROR_REFUSED, "%s is above the ceiling of %s for a %s", keys[id].name, most,
                user_is_lower ? "user" : "workspace") ||
           hint(error, "Lower it, or ask an administrator to raise ceilings in " POLICY_FILE ".");
}

static bool plan_limits(Plan *plan, const Spec *spec, const Policy *policy, GError **error) {
    const Limits *each = &policy->workspace_ceiling;
    const Limits *all = &policy->user_ceiling;
    double memory = 0;
    double tasks = 0;
    if (!fit_limit(spec, KEY_CPUS, each->cpus, all->cpus, &plan->limits.cpus, error) ||
        !fit_limit(spec, KEY_MEMORY, (double)each->memory, (double)all->memory, &memory, error) ||
        !fit_limit(spec, KEY_TASKS, (double)each->tasks, (double)all->tasks, &tasks, error))
        return false;
    plan->limits.memory = (guint64)memory;
    plan->limits.tasks = (guint64)tasks;
    plan->owner_limits = *all;
    plan->require_limits = policy->require_limits;
    plan->command_timeout = spec_number(spec, KEY_COMMAND_TIMEOUT);
    return true;
}

static bool plan_copies(Plan *plan, const Spec *spec, GError **error) {
    g_autoptr(GStrvBuilder) sources = g_strv_builder_new();
    g_autoptr(GStrvBuilder) destinations = g_strv_builder_new();
    FOR_EACH (GVariant, entry, spec->values[KEY_COPY]) {
        const char *source = NULL;
        const char *written = NULL;
        g_variant_get(entry, "(&s&s)", &source, &written);
        if (!path_is_normal(source))
            return fail(error, ERROR_INVALID_ARGUMENT, "cannot copy %s: not a canonical path",
                        source) ||
                   hint(error, "Give the path as realpath prints it.");
        g_autofree char *path = path_expand(written, plan->owner->home, plan->owner->home);
        /* A final slash means "into this folder". */
        g_autofree char *destination =
            g_strconcat(path, g_str_has_suffix(written, "/") ? "/" : "", NULL);
        g_strv_builder_add(sources, source);
        g_strv_builder_add(destinations, destination);
    }
    plan->copy_sources = g_strv_builder_end(sources);
    plan->copy_destinations = g_strv_builder_end(destinations);
    return true;
}

static bool plan_setup(Plan *plan, const Spec *spec, GError **error) {
    plan->setup_timeout = spec_number(spec, KEY_SETUP_TIMEOUT);
    if (!spec_has(spec, KEY_SETUP)) {
        plan->setup = g_new0(char *, 1);
        return true;
    }
    g_autoptr(GError) failure = NULL;
    if (!g_shell_parse_argv(spec_text(spec, KEY_SETUP), NULL, &plan->setup, &failure))
        return fail(error, ERROR_INVALID_ARGUMENT, "sandbox.setup: %s", failure->message);
    g_autofree char *script = plan->setup[0];
    const char *project = spec_text(spec, KEY_PROJECT);
    const char *in_project = project ? path_below(script, project) : NULL;
    plan->setup[0] =
        path_expand(in_project ? in_project : script, plan->owner->home, plan->workdir);
    return true;
}

static bool plan_service(Plan *plan, const Spec *spec, GError **error) {
    const char *command = spec_text(spec, KEY_SERVICE_COMMAND);
    const char *check = spec_text(spec, KEY_HEALTH_CHECK);
    plan->service_command = g_strdup(command ? command : "");
    plan->restart = g_strdup(spec_text(spec, KEY_RESTART));
    plan->health_check = g_strdup(check ? check : "");
    plan->health_interval = spec_number(spec, KEY_HEALTH_INTERVAL);
    plan->health_timeout = spec_number(spec, KEY_HEALTH_TIMEOUT);
    plan->health_grace = spec_number(spec, KEY_HEALTH_GRACE);
    if (g_str_equal(plan->restart, "unhealthy") && !check)
        return fail(error, ERROR_INVALID_ARGUMENT, "workspace.restart: unhealthy needs a check") ||
               hint(error, "Set workspace.health-check, or choose on-failure.");
    return true;
}

static GStrv variables_of(const Spec *spec) {
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    FOR_EACH (GVariant, entry, spec->values[KEY_ENV]) {
        const char *name = NULL;
        const char *value = NULL;
        g_variant_get(entry, "{&s&s}", &name, &value);
        g_autofree char *variable = g_strconcat(name, "=", value, NULL);
        g_strv_builder_add(variables, variable);
    }
    return g_strv_builder_end(variables);
}

Plan *plan_make(const char *id, const char *name, const Spec *spec, const Account *owner,
                const Policy *policy, GError **error) {
    g_autoptr(Plan) plan = plan_new();
    g_autoptr(GVariant) account = g_variant_ref_sink(account_to_variant(owner));
    plan->id = g_strdup(id);
    plan->name = g_strdup(name);
    plan->owner = account_from_variant(account);
    plan->workdir = path_expand(spec_text(spec, KEY_MOUNT_AT), owner->home, owner->home);

    plan->environment = variables_of(spec);
    if (check_owner(owner, error) && plan_image(plan, spec, policy, error) &&
        plan_limits(plan, spec, policy, error) && plan_mounts(plan, spec, error) &&
        plan_copies(plan, spec, error) && plan_setup(plan, spec, error) &&
        (plan->network = network_plan(spec, policy, error)) && plan_service(plan, spec, error))
        return g_steal_pointer(&plan);
    return NULL;
}

const char *plan_home(const Plan *plan, View view) {
    return view == VIEW_AGENT ? AGENT_HOME : plan->owner->home;
}

const char *plan_user(const Plan *plan, View view) {
    return view == VIEW_AGENT ? AGENT_NAME : plan->owner->name;
}

GStrv plan_environment(const Plan *plan, View view) {
    const char *const fixed[][2] = {
        {"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
        {"HOME", plan_home(plan, view)},
        {"USER", plan_user(plan, view)},
        {"LOGNAME", plan_user(plan, view)},
        {"SHELL", "/bin/bash"},
        {"LANG", "C.UTF-8"},
        {"CORDON_WORKSPACE", plan->name},
        {"CORDON_WORKSPACE_ID", plan->id},
        {"CORDON_AGENT_HOME", AGENT_HOME},
        {"KLANGK_WORKSPACE_ID", plan->id},
        {"KLANGK_AGENT_HOME", AGENT_HOME},
        {"KLANGKWS_WORKSPACE_ID", plan->id},
        {"KLANGKWS_AGENT_HOME", AGENT_HOME},
    };
    GStrv environment = g_strdupv(plan->environment);
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        environment = g_environ_setenv(environment, fixed[i][0], fixed[i][1], false);
    return network_add_variables(plan->network, environment);
}

static GVariant *describe_mount(const PlanMount *mount) {
    GVariantBuilder dict = DICT_BUILDER;
    dict_add(&dict, "kind", "s", mount_kind_names[mount->kind]);
    dict_add(&dict, "source", "s", mount->source);
    dict_add(&dict, "destination", "s", mount->destination);
    dict_add(&dict, "setting", "s", mount->setting);
    dict_add(&dict, "read-only", "b", mount->read_only);
    dict_add(&dict, "owner", "b", mount->in_view[VIEW_OWNER]);
    dict_add(&dict, "agent", "b", mount->in_view[VIEW_AGENT]);
    return g_variant_builder_end(&dict);
}

GVariant *plan_describe(const Plan *plan) {
    GVariantBuilder mounts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH (PlanMount, mount, plan->mounts)
        g_variant_builder_add_value(&mounts, describe_mount(mount));
    GVariantBuilder dict = DICT_BUILDER;
    dict_add(&dict, "image", "s", plan->image);
    dict_add(&dict, "workdir", "s", plan->workdir);
    dict_add(&dict, "network", "s", dict_string(plan->network, "mode"));
    dict_add(&dict, "mounts", "aa{sv}", &mounts);
    return g_variant_builder_end(&dict);
}

GVariant *limits_describe(const Limits *limits) {
    GVariantBuilder dict = DICT_BUILDER;
    dict_add(&dict, "cpus", "d", limits->cpus);
    dict_add(&dict, "memory", "t", limits->memory);
    dict_add(&dict, "tasks", "t", limits->tasks);
    return g_variant_builder_end(&dict);
}
