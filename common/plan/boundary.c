#include "common/plan/boundary.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/process.h"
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

static GVariant *mounts_of(GVariant *boundary) {
    return g_variant_lookup_value(boundary, "mounts", NULL);
}

static bool is_kind(GVariant *mount, MountKind kind) {
    return g_str_equal(dict_string(mount, "kind"), mount_kind_names[kind]);
}

GStrv boundary_roots(GVariant *boundary) {
    g_autoptr(GVariant) mounts = mounts_of(boundary);
    GPtrArray *roots = g_ptr_array_new_null_terminated(1, NULL, true);
    FOR_EACH_CHILD (mount, mounts)
        if (is_kind(mount, MOUNT_HOST) &&
            !g_ptr_array_find_with_equal_func(roots, dict_string(mount, "source"), g_str_equal,
                                              NULL))
            g_ptr_array_add(roots, g_strdup(dict_string(mount, "source")));
    return (GStrv)g_ptr_array_free(roots, false);
}

FileRules *boundary_file_rules(GVariant *boundary) {
    g_autofree const char **hide = dict_strings(boundary, "hide");
    g_autofree const char **show = dict_strings(boundary, "show");
    g_autofree const char **protect = dict_strings(boundary, "protect");
    g_auto(GStrv) roots = boundary_roots(boundary);
    return file_rules_new_at(edition_of_boundary(boundary), hide, show, protect,
                             (const char *const *)roots);
}

GVariant *boundary_mount_showing(GVariant *boundary, const char *path) {
    g_autoptr(GVariant) mounts = mounts_of(boundary);
    size_t showing = SIZE_MAX;
    /* Parents come first. */
    FOR_EACH_CHILD (mount, mounts)
        if (dict_bool(mount, "owner") && !is_kind(mount, MOUNT_PIN) &&
            path_is_within(path, dict_string(mount, "destination")))
            showing = mount_at.index - 1;
    return showing == SIZE_MAX ? NULL : g_variant_get_child_value(mounts, showing);
}

bool boundary_mount_is_mirror(GVariant *boundary, GVariant *mount) {
    const char *rest = path_below(dict_string(mount, "destination"), AGENT_HOME);
    g_autoptr(GVariant) mounts = mounts_of(boundary);
    if (rest)
        FOR_EACH_CHILD (other, mounts)
            if (!path_is_within(dict_string(other, "destination"), AGENT_HOME) &&
                g_str_has_suffix(dict_string(other, "destination"), rest) &&
                g_str_equal(dict_string(other, "source"), dict_string(mount, "source")))
                return true;
    return false;
}

char *boundary_path_inside(GVariant *boundary, const char *host_path) {
    g_autoptr(GVariant) mounts = mounts_of(boundary);
    char *found = NULL;
    bool is_mirrored = false;
    FOR_EACH_CHILD (mount, mounts) {
        g_autofree char *inside =
            path_rebase(host_path, dict_string(mount, "source"), dict_string(mount, "destination"));
        if (!inside ||
            !(is_kind(mount, MOUNT_HOST) || is_kind(mount, MOUNT_TOOLCHAIN) ||
              is_kind(mount, MOUNT_SOCKET)) ||
            (found && !is_mirrored && !g_str_equal(inside, host_path)))
            continue;
        g_autoptr(GVariant) showing = boundary_mount_showing(boundary, inside);
        bool is_mirror = boundary_mount_is_mirror(boundary, mount);
        if (showing && g_variant_equal(showing, mount) && !(found && is_mirror)) {
            is_mirrored = is_mirror;
            g_free(found);
            found = g_steal_pointer(&inside);
        }
    }
    return found;
}

GVariant *cover_describe(GVariant *entry) {
    static const char *const names[] = {"state", "path", "rule"};
    GVariantBuilder dict = DICT_BUILDER;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *text = NULL;
        g_variant_get_child(entry, i, "&s", &text);
        dict_put(&dict, names[i], variant_new_text(text));
    }
    return g_variant_builder_end(&dict);
}

GVariant *boundary_list_covers(GVariant *boundary, bool part_will_do, GError **error) {
    g_autoptr(GBytes) output =
        process_run(ARGV(own_path(SCANNER_PROGRAM), "list"), NULL, g_variant_get_data(boundary),
                    g_variant_get_size(boundary));
    g_autoptr(GVariant) answer = output ? variant_from_bytes(G_VARIANT_TYPE_VARIANT, output) : NULL;
    g_autoptr(GVariant) report = answer ? g_variant_get_variant(answer) : NULL;
    if (report && g_variant_is_of_type(report, ERROR_VARIANT_TYPE))
        error_from_variant(error, report);
    else if (!report || !g_variant_is_of_type(report, G_VARIANT_TYPE_VARDICT))
        error_set(error, ERROR_FAILED, "the scan for secrets failed");
    else if (*dict_string(report, "warning") && part_will_do)
        warning_print("%s", dict_string(report, "warning"));
    else if (*dict_string(report, "warning"))
        error_set(error, ERROR_LIMIT_EXCEEDED, "%s", dict_string(report, "warning"));
    if (*error)
        return NULL;
    g_autoptr(GVariant) covers = g_variant_lookup_value(report, "covers", NULL);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH_CHILD (cover, covers)
        g_variant_builder_add_value(&list, cover_describe(cover));
    return g_variant_ref_sink(g_variant_builder_end(&list));
}
