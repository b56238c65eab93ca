#include "common/plan/boundary.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/plan.h"
#include "common/spec/edition.h"
#include "common/spec/file-list.h"

/* What `cordon-scanner list` prints, unless it fails. */
#define SCAN_LISTING_FIELDS(F) F(VALUE, covers, "covers", "a(sss)") F(TEXT, warning, "warning")
DICT_TYPE(ScanListing, scan_listing, SCAN_LISTING_FIELDS)

static void add_row(GPtrArray *rows, const PlanMount *mount) {
    BoundaryMount row = {
        .kind = mount_kind_names[mount->kind],
        .source = mount->source,
        .destination = mount->destination,
        .setting = mount->setting,
        .read_only = mount->read_only,
        .owner = mount->in_view[VIEW_OWNER],
        .agent = mount->in_view[VIEW_AGENT],
    };
    g_ptr_array_add(rows, g_memdup2(&row, sizeof row));
}

/* What came from the caller's own environment may be a key, so its value is left out. */
static GStrv describe_environment(const Plan *plan) {
    GStrv environment = plan_environment(plan, VIEW_OWNER);
    for (char **name = plan->passed; *name; name++)
        environment = g_environ_setenv(environment, *name, "...", true);
    return environment;
}

static bool is_carried_for_agent(const PlanMount *mount) {
    return plan_mount_is_carried(mount) &&
           (!mount->in_view[VIEW_OWNER] || path_is_within(mount->destination, AGENT_HOME));
}

GPtrArray *plan_list_mounts(const Plan *plan, bool is_brief) {
    GPtrArray *rows = g_ptr_array_new_with_free_func(g_free);
    /* With no isolation, the truth is one mount. */
    if (!plan_can(plan, ABILITY_FILES))
        add_row(rows, &(PlanMount){MOUNT_HOST, "/", "/", (char *)keys[KEY_BACKEND].name,
                                   .in_view = {true, true}});
    else
        FOR_EACH (PlanMount, mount, plan->mounts)
            if (!is_brief || !is_carried_for_agent(mount))
                add_row(rows, mount);
    return rows;
}

GVariant *plan_describe_with(const Plan *plan, const GPtrArray *rows) {
    /* Nothing is then hidden. */
    bool is_bare = !plan_can(plan, ABILITY_FILES);
    GVariantBuilder mounts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH (BoundaryMount, row, rows)
        g_variant_builder_add_value(&mounts, boundary_mount_pack(row));
    g_auto(PlanNetwork) network = plan_network_read(plan->network);
    g_auto(GStrv) environment = describe_environment(plan);
    return boundary_pack(&(Boundary){
        .image = plan->image,
        .workdir = plan->workdir,
        .network = network.mode,
        .mounts = g_variant_builder_end(&mounts),
        .hide = (const char *const *)plan->hide,
        .show = is_bare ? ARGV("*") : (const char *const *)plan->show,
        .protect = (const char *const *)plan->protect,
        .hidden_edition = is_bare ? file_list_edition : (guint32)plan->hidden_edition,
        .nesting = plan->nesting,
        .review = plan->review,
        .copied = plan->review && !plan_can(plan, ABILITY_MOUNTS),
        .sudo = plan->sudo,
        .id_mapped = account_is_for_roots_projects(plan->owner),
        .home = plan->owner->home,
        .has_agent = plan->has_agent,
        .carry = (const char *const *)plan->carry,
        .agents = (const char *const *)plan->agents,
        .carry_places = (const char *const *)plan->carry_places,
        .environment = (const char *const *)environment,
    });
}

GVariant *plan_describe(const Plan *plan) {
    g_autoptr(GPtrArray) rows = plan_list_mounts(plan, false);
    return plan_describe_with(plan, rows);
}

GVariant *limits_describe(const Limits *limits) {
    return limits_property_pack(
        &(LimitsProperty){.cpus = limits->cpus,
                          .memory = limits->memory,
                          .tasks = limits->tasks,
                          .disk = limits->disk ? g_variant_new_uint64(limits->disk) : NULL});
}

static void mount_free(void *mount) {
    boundary_mount_clear(mount);
    g_free(mount);
}

/* A start asks many questions of one boundary, and reading the mounts is most of each. */
GPtrArray *boundary_mounts(GVariant *dict) {
    static GVariant *last;
    static GPtrArray *mounts;
    if (mounts && dict == last)
        return g_ptr_array_ref(mounts);
    g_auto(Boundary) boundary = boundary_read(dict);
    g_clear_pointer(&last, g_variant_unref);
    g_clear_pointer(&mounts, g_ptr_array_unref);
    last = g_steal_pointer(&boundary.whole);
    mounts = g_ptr_array_new_with_free_func(mount_free);
    if (boundary.mounts)
        FOR_EACH_CHILD (entry, boundary.mounts) {
            BoundaryMount mount = boundary_mount_read(entry);
            g_ptr_array_add(mounts, g_memdup2(&mount, sizeof mount));
        }
    return g_ptr_array_ref(mounts);
}

static bool is_kind(const BoundaryMount *mount, MountKind kind) {
    return g_str_equal(mount->kind, mount_kind_names[kind]);
}

GStrv boundary_roots(GVariant *boundary) {
    g_autoptr(GPtrArray) mounts = boundary_mounts(boundary);
    GPtrArray *roots = g_ptr_array_new_null_terminated(1, NULL, true);
    FOR_EACH (BoundaryMount, mount, mounts)
        if (is_kind(mount, MOUNT_HOST) &&
            !g_ptr_array_find_with_equal_func(roots, mount->source, g_str_equal, NULL))
            g_ptr_array_add(roots, g_strdup(mount->source));
    return (GStrv)g_ptr_array_free(roots, false);
}

FileRules *boundary_file_rules(GVariant *boundary) {
    g_auto(Boundary) lists = boundary_read(boundary);
    g_auto(GStrv) roots = boundary_roots(boundary);
    return file_rules_new_at(edition_of_boundary(boundary), lists.hide, lists.show, lists.protect,
                             (const char *const *)roots);
}

GVariant *boundary_mount_showing(GVariant *boundary, const char *path) {
    g_autoptr(GPtrArray) mounts = boundary_mounts(boundary);
    GVariant *showing = NULL;
    /* Parents come first. */
    FOR_EACH (BoundaryMount, mount, mounts)
        if (mount->owner && !is_kind(mount, MOUNT_PIN) && path_is_within(path, mount->destination))
            showing = mount->whole;
    return showing ? g_variant_ref(showing) : NULL;
}

bool boundary_mount_is_mirror(const GPtrArray *mounts, const BoundaryMount *mirror) {
    const char *rest = path_below(mirror->destination, AGENT_HOME);
    if (rest)
        FOR_EACH (BoundaryMount, other, mounts)
            if (!path_is_within(other->destination, AGENT_HOME) &&
                g_str_has_suffix(other->destination, rest) &&
                g_str_equal(other->source, mirror->source))
                return true;
    return false;
}

static bool is_from_host(const BoundaryMount *mount) {
    return is_kind(mount, MOUNT_HOST) || is_kind(mount, MOUNT_TOOLCHAIN) ||
           is_kind(mount, MOUNT_LAYER) || is_kind(mount, MOUNT_SOCKET);
}

char *boundary_path_inside(GVariant *boundary, const char *host_path) {
    g_autoptr(GPtrArray) mounts = boundary_mounts(boundary);
    char *found = NULL;
    bool is_mirrored = false;
    FOR_EACH (BoundaryMount, mount, mounts) {
        g_autofree char *inside = path_rebase(host_path, mount->source, mount->destination);
        if (!inside || !is_from_host(mount) ||
            (found && !is_mirrored && !g_str_equal(inside, host_path)))
            continue;
        g_autoptr(GVariant) showing = boundary_mount_showing(boundary, inside);
        bool is_mirror = boundary_mount_is_mirror(mounts, mount);
        if (showing == mount->whole && !(found && is_mirror)) {
            is_mirrored = is_mirror;
            g_free(found);
            found = g_steal_pointer(&inside);
        }
    }
    return found;
}

static char *text_at(GVariant *tuple, size_t index) {
    const char *bytes = NULL;
    g_variant_get_child(tuple, index, "&s", &bytes);
    return text_from_bytes(bytes, strlen(bytes));
}

GVariant *cover_describe(GVariant *entry) {
    g_autofree char *state = text_at(entry, 0);
    g_autofree char *path = text_at(entry, 1);
    g_autofree char *rule = text_at(entry, 2);
    return cover_row_pack(&(CoverRow){.state = state, .path = path, .rule = rule});
}

static bool run_scanner(GVariant *boundary, ScanListing *listing, GError **error) {
    g_autoptr(GBytes) output =
        process_run(ARGV(own_path(SCANNER_PROGRAM), "list"), NULL, g_variant_get_data(boundary),
                    g_variant_get_size(boundary));
    g_autoptr(GVariant) answer = output ? variant_from_bytes(G_VARIANT_TYPE_VARIANT, output) : NULL;
    g_autoptr(GVariant) report = answer ? g_variant_get_variant(answer) : NULL;
    if (report && g_variant_is_of_type(report, ERROR_VARIANT_TYPE)) {
        error_from_variant(error, report);
        return false;
    }
    if (report && g_variant_is_of_type(report, G_VARIANT_TYPE_VARDICT))
        *listing = scan_listing_read(report);
    return listing->covers || fail(error, ERROR_FAILED, "the scan for secrets failed");
}

GVariant *boundary_list_covers(GVariant *boundary, bool part_will_do, GError **error) {
    g_auto(ScanListing) listing = {0};
    if (!run_scanner(boundary, &listing, error))
        return NULL;
    if (*listing.warning && !part_will_do) {
        error_set(error, ERROR_LIMIT_EXCEEDED, "%s", listing.warning);
        return NULL;
    }
    if (*listing.warning)
        warning_print("%s", listing.warning);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH_CHILD (cover, listing.covers)
        g_variant_builder_add_value(&list, cover_describe(cover));
    return g_variant_ref_sink(g_variant_builder_end(&list));
}
