#include "client/create/explanation.h"

#include <string.h>

#include "client/ui/table.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/plan/plan.h"
#include "common/plan/summary.h"
#include "common/spec/edition.h"

typedef enum {
    WRITABLE,
    READ_ONLY,
    HIDDEN,
    PROTECTED,
    NETWORK,
    LIMITS,
    BACKEND,
    ENVIRONMENT,
    WARNINGS,
    SECTION_COUNT
} Section;

static const char *const section_names[] = {"writable",  "read-only",   "hidden",
                                            "protected", "network",     "limits",
                                            "backend",   "environment", "warnings"};

typedef struct {
    const Layers *layers;
    GVariant *spec;
    GVariant *boundary;
    GVariantBuilder sections[SECTION_COUNT];
} Explainer;

typedef struct {
    const char *value;
    const char *inside; /* or NULL */
    const char *setting;
    const char *origin; /* NULL for a default */
    const char *state;  /* or NULL */
} Row;

static GVariant *row_to_variant(Row row) {
    GVariantBuilder dict = DICT_BUILDER;
    dict_put(&dict, "value", variant_new_text(row.value));
    if (row.state)
        dict_add(&dict, "state", "s", row.state);
    if (row.inside)
        dict_put(&dict, "inside", variant_new_text(row.inside));
    dict_add(&dict, "setting", "s", row.setting ? row.setting : "");
    const char *origin = row.origin ? row.origin : "default";
    dict_put(&dict, "from", variant_new_text(origin));
    return g_variant_builder_end(&dict);
}

static void add(Explainer *explainer, Section section, Row row) {
    g_variant_builder_add_value(&explainer->sections[section], row_to_variant(row));
}

static void add_setting(Explainer *explainer, Section section, KeyId id, const char *entry,
                        const char *value) {
    add(explainer, section,
        (Row){value, NULL, keys[id].name, layers_origin(explainer->layers, id, entry)});
}

static Row row_for_mount(const Layers *layers, GVariant *mount) {
    const char *setting = dict_string(mount, "setting");
    const char *source = dict_string(mount, "source");
    const Key *key = key_find(setting);
    KeyId id = key ? (KeyId)(key - keys) : KEY_COUNT;
    if (id == KEY_MOUNT_AT &&
        (dict_bool(mount, "read-only") || layers_origin(layers, KEY_FILESYSTEM, NULL)))
        id = KEY_FILESYSTEM;
    const char *entry = id == KEY_VOLUMES      ? strrchr(source, '/') + 1
                        : id == KEY_TOOLCHAINS ? NULL
                                               : source;
    return (Row){source, dict_string(mount, "destination"), key ? keys[id].name : NULL,
                 key ? layers_origin(layers, id, entry) : NULL};
}

static const char *describe_own_mount(GVariant *mount) {
    const char *kind = dict_string(mount, "kind");
    if (g_str_equal(kind, mount_kind_names[MOUNT_STORAGE]))
        return path_is_within(dict_string(mount, "source"), VOLUMES_DIR)
                   ? "a private folder, kept for this project"
                   : "a private folder";
    if (g_str_equal(kind, mount_kind_names[MOUNT_IMAGE]))
        return "the image";
    if (g_str_equal(kind, mount_kind_names[MOUNT_SCRATCH]))
        return "a private folder, in memory";
    return dict_bool(mount, "read-only") ? dict_string(mount, "source") : NULL;
}

static void add_mounts(Explainer *explainer) {
    g_autoptr(GVariant) mounts = g_variant_lookup_value(explainer->boundary, "mounts", NULL);
    FOR_EACH_CHILD (mount, mounts) {
        Row row = row_for_mount(explainer->layers, mount);
        g_autofree char *source = summary_name_source(mount);
        row.value = row.setting ? source : describe_own_mount(mount);
        if (row.value && dict_bool(mount, "owner") &&
            !g_str_equal(dict_string(mount, "kind"), mount_kind_names[MOUNT_PIN]) &&
            !path_is_within(row.inside, OWN_DIR) &&
            !boundary_mount_is_mirror(explainer->boundary, mount))
            add(explainer, dict_bool(mount, "read-only") ? READ_ONLY : WRITABLE, row);
    }
}

/* A rule is "KEY: PATTERN", or a few words. */
static Row row_for_rule(const Layers *layers, const char *path, const char *rule) {
    g_auto(GStrv) parts = g_strsplit(rule, ": ", 2);
    const Key *key = parts[0] && parts[1] ? key_find(parts[0]) : NULL;
    return (Row){path, NULL,
                 g_str_has_prefix(rule, "default: ") ? rule + strlen("default: ") : rule,
                 key ? layers_origin(layers, (KeyId)(key - keys), parts[1]) : NULL};
}

static void add_list(Explainer *explainer, Section section, KeyId id, const char *words) {
    g_autofree const char **entries = dict_strings(explainer->spec, keys[id].name);
    for (size_t i = 0; entries[i]; i++) {
        g_autofree char *value = g_strconcat(words, entries[i], NULL);
        if (id != KEY_PROTECT || *entries[i] == '!')
            add_setting(explainer, section, id, entries[i], value);
    }
}

static void add_network(Explainer *explainer) {
    bool implied = !layers_origin(explainer->layers, KEY_NETWORK_MODE, NULL) &&
                   layers_origin(explainer->layers, KEY_ALLOW, NULL);
    add_setting(explainer, NETWORK, implied ? KEY_ALLOW : KEY_NETWORK_MODE, NULL,
                dict_string(explainer->boundary, "network"));
    add_list(explainer, NETWORK, KEY_ALLOW, "allow ");
    add_list(explainer, NETWORK, KEY_DENY, "deny ");
    add_list(explainer, NETWORK, KEY_PUBLISH, "publish ");
    add_list(explainer, NETWORK, KEY_HOST_PORTS, "the host's port ");
    g_autoptr(GVariant) credentials =
        g_variant_lookup_value(explainer->spec, keys[KEY_CREDENTIALS].name, NULL);
    if (credentials)
        FOR_EACH_CHILD (each, credentials) {
            g_autofree char *value = g_strconcat(dict_string(each, "upstream"), " with the secret ",
                                                 dict_string(each, "secret"), NULL);
            add_setting(explainer, NETWORK, KEY_CREDENTIALS, NULL, value);
        }
}

static void add_limits(Explainer *explainer, GVariant *limits) {
    g_autofree char *cpus = g_strdup_printf("%g CPUs", dict_number(limits, "cpus"));
    g_autofree char *memory = format_bytes((guint64)dict_number(limits, "memory"));
    g_autofree char *tasks = g_strdup_printf("%.0f tasks", dict_number(limits, "tasks"));
    add_setting(explainer, LIMITS, KEY_CPUS, NULL, cpus);
    add_setting(explainer, LIMITS, KEY_MEMORY, NULL, memory);
    add_setting(explainer, LIMITS, KEY_TASKS, NULL, tasks);
}

static void add_backend(Explainer *explainer, GVariant *properties) {
    const char *name = dict_string(properties, "Backend");
    g_autofree const char **shortfalls = dict_strings(properties, "Shortfalls");
    add_setting(explainer, BACKEND, KEY_BACKEND, NULL, *name ? name : DAEMON_BACKEND);
    for (size_t i = 0; shortfalls[i]; i++)
        add(explainer, BACKEND, (Row){shortfalls[i], .origin = ""});
}

static void add_environment(Explainer *explainer) {
    g_autofree const char **variables = dict_strings(explainer->boundary, "environment");
    for (size_t i = 0; variables[i]; i++) {
        g_autofree char *name = g_strndup(variables[i], strcspn(variables[i], "="));
        KeyId id = layers_origin(explainer->layers, KEY_PASS_ENV, name) ? KEY_PASS_ENV : KEY_ENV;
        const char *origin = layers_origin(explainer->layers, id, name);
        if (origin ? origin == explainer->layers->labels[LAYER_FOUND] : g_str_equal(name, "PATH"))
            add_setting(explainer, ENVIRONMENT, KEY_TOOLCHAINS, NULL, variables[i]);
        else
            add(explainer, ENVIRONMENT,
                (Row){variables[i], NULL, origin ? keys[id].name : NULL, origin});
    }
    add(explainer, ENVIRONMENT,
        (Row){"the locale, time zone and terminal of each command's caller"});
}

GVariant *explanation_make(GVariant *properties, const Layers *layers) {
    g_autoptr(GVariant) spec = g_variant_lookup_value(properties, "Spec", NULL);
    g_autoptr(GVariant) boundary = g_variant_lookup_value(properties, "Boundary", NULL);
    g_autoptr(GVariant) covers = g_variant_lookup_value(properties, "Covers", NULL);
    g_autoptr(GVariant) limits = g_variant_lookup_value(properties, "Limits", NULL);
    g_autofree const char **warnings = dict_strings(properties, "Warnings");
    Explainer explainer = {layers, spec, boundary};
    for (Section section = 0; section < SECTION_COUNT; section++)
        g_variant_builder_init(&explainer.sections[section], G_VARIANT_TYPE("aa{sv}"));
    add_mounts(&explainer);
    FOR_EACH_CHILD (cover, covers)
        add(&explainer, g_str_equal(dict_string(cover, "state"), "hidden") ? HIDDEN : PROTECTED,
            row_for_rule(layers, dict_string(cover, "path"), dict_string(cover, "rule")));
    add_network(&explainer);
    if (dict_number(limits, "cpus") > 0)
        add_limits(&explainer, limits);
    add_backend(&explainer, properties);
    add_environment(&explainer);
    add_list(&explainer, WARNINGS, KEY_SHOW, "a secret is shown: ");
    add_list(&explainer, WARNINGS, KEY_PROTECT, "a protection is lifted: ");
    g_autofree char *missing = edition_describe_missing(boundary);
    if (missing)
        add(&explainer, WARNINGS, (Row){missing, .origin = ""});
    if (dict_bool(boundary, "nesting"))
        add_setting(
            &explainer, WARNINGS, KEY_NESTING, NULL,
            "nesting weakens hidden and protected files: a program can rename or replace them");
    if (dict_bool(boundary, "review"))
        add_setting(&explainer, WARNINGS, KEY_FILESYSTEM, NULL,
                    "changes to the project wait for review, and the host's edits may not show "
                    "until a restart");
    for (size_t i = 0; warnings[i]; i++)
        add(&explainer, WARNINGS, (Row){warnings[i], .origin = ""});
    GVariantBuilder all = DICT_BUILDER;
    for (Section section = 0; section < SECTION_COUNT; section++)
        dict_add(&all, section_names[section], "aa{sv}", &explainer.sections[section]);
    return g_variant_ref_sink(g_variant_builder_end(&all));
}

/* The rule that covers a path of the host's, or would if the host made it. */
static char *rule_for(GVariant *properties, GVariant *mount, const char *path, bool hiding) {
    g_autoptr(GVariant) covers = g_variant_lookup_value(properties, "Covers", NULL);
    g_autoptr(GVariant) boundary = g_variant_lookup_value(properties, "Boundary", NULL);
    FOR_EACH_CHILD (cover, covers) {
        const char *covered = dict_string(cover, "path");
        if (path_is_within(path, covered) &&
            hiding == g_str_equal(dict_string(cover, "state"), "hidden") &&
            !(hiding && path_is_within(dict_string(mount, "source"), covered)))
            return g_strdup(dict_string(cover, "rule"));
    }
    g_autoptr(FileRules) rules = boundary_file_rules(boundary);
    const Pattern *pattern =
        access(path, F_OK) < 0
            ? file_rules_find(rules, hiding ? rules->hiding : rules->protecting, path, false)
            : NULL;
    return pattern ? pattern_describe(pattern) : NULL;
}

GVariant *explanation_for_path(GVariant *properties, const Layers *layers, const char *path) {
    g_autoptr(GVariant) boundary = g_variant_lookup_value(properties, "Boundary", NULL);
    g_autofree char *real = path_resolve(path);
    g_autofree char *found = boundary_path_inside(boundary, real);
    const char *inside = found ? found : path;
    g_autoptr(GVariant) mount = boundary_mount_showing(boundary, inside);
    if (!mount)
        return row_to_variant((Row){path, NULL, "nothing mounts it", "", "absent"});
    Row row = row_for_mount(layers, mount);
    if (!row.setting && (!dict_bool(mount, "read-only") ||
                         g_str_equal(dict_string(mount, "kind"), mount_kind_names[MOUNT_IMAGE])))
        return row_to_variant((Row){
            path, NULL, "the workspace has its own there, and not the host's", "", "private"});
    g_autofree char *on_host =
        path_rebase(inside, dict_string(mount, "destination"), dict_string(mount, "source"));
    g_autofree char *hiding = rule_for(properties, mount, on_host, true);
    g_autofree char *protecting = rule_for(properties, mount, on_host, false);
    if (hiding || protecting)
        row = row_for_rule(layers, path, hiding ? hiding : protecting);
    row.value = path;
    row.inside = inside;
    row.state = section_names[hiding                          ? HIDDEN
                              : protecting                    ? PROTECTED
                              : dict_bool(mount, "read-only") ? READ_ONLY
                                                              : WRITABLE];
    return row_to_variant(row);
}

char *explanation_reason(GVariant *row) {
    const char *setting = dict_string(row, "setting");
    const char *origin = dict_string(row, "from");
    if (!*setting || !*origin)
        return g_strdup(setting);
    return g_strconcat(setting, g_str_equal(origin, "default") ? ", by " : ", from ", origin, NULL);
}

void explanation_print(GVariant *explanation) {
    g_autoptr(GPtrArray) table = table_new();
    for (Section section = 0; section < SECTION_COUNT; section++) {
        g_autoptr(GVariant) rows =
            g_variant_lookup_value(explanation, section_names[section], NULL);
        g_autofree char *label = g_strdup(section_names[section]);
        *label = g_ascii_toupper(*label);
        FOR_EACH_CHILD (row, rows) {
            const char *value = dict_string(row, "value");
            const char *inside = dict_string(row, "inside");
            g_autofree char *reason = explanation_reason(row);
            bool is_elsewhere = *inside && !g_str_equal(inside, value);
            g_autofree char *text =
                g_strconcat(is_elsewhere ? inside : "", is_elsewhere ? " <- " : "", value,
                            *reason ? "  (" : NULL, reason, ")", NULL);
            table_row(table, label, text);
            *label = '\0';
        }
    }
    table_print(table);
}
