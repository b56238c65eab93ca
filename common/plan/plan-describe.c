/* A plan as its owner is shown it, and as the scanner is told it. */

#include "common/base/variant.h"
#include "common/plan/plan.h"
#include "common/spec/edition.h"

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

/* What came from the caller's own environment may be a key, so its value is left out. */
static GVariant *describe_environment(const Plan *plan) {
    g_auto(GStrv) environment = plan_environment(plan, VIEW_OWNER);
    for (char **name = plan->passed; *name; name++)
        environment = g_environ_setenv(environment, *name, "...", true);
    return g_variant_new("^as", environment);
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
    dict_add(&dict, "hide", "^as", plan->hide);
    dict_add(&dict, "show", "^as", plan->show);
    dict_add(&dict, "protect", "^as", plan->protect);
    dict_add(&dict, EDITION_FIELD, "u", (guint32)plan->hidden_edition);
    dict_add(&dict, "nesting", "b", plan->nesting);
    dict_add(&dict, "review", "b", plan->review);
    dict_add(&dict, "sudo", "b", plan->sudo);
    dict_add(&dict, "id-mapped", "b", account_is_for_roots_projects(plan->owner));
    dict_put(&dict, "environment", describe_environment(plan));
    return g_variant_builder_end(&dict);
}

GVariant *limits_describe(const Limits *limits) {
    GVariantBuilder dict = DICT_BUILDER;
    dict_add(&dict, "cpus", "d", limits->cpus);
    dict_add(&dict, "memory", "t", limits->memory);
    dict_add(&dict, "tasks", "t", limits->tasks);
    return g_variant_builder_end(&dict);
}
