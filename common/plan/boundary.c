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
