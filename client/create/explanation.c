#include "client/create/explanation.h"

#include <string.h>

#include "client/ui/table.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/carry/start.h"
#include "common/plan/boundary.h"
#include "common/plan/plan.h"
#include "common/plan/summary.h"
#include "common/spec/credential.h"
#include "common/spec/edition.h"

typedef enum {
    WRITABLE,
    READ_ONLY,
    HIDDEN,
    PROTECTED,
    CARRIED,
    NETWORK,
    LIMITS,
    BACKEND,
    ENVIRONMENT,
    WARNINGS,
    SECTION_COUNT
} Section;

static const char *const section_names[] = {"writable",    "read-only", "hidden", "protected",
                                            "carried",     "network",   "limits", "backend",
                                            "environment", "warnings"};

typedef struct {
    const Layers *layers;
    GVariant *spec;
    const Boundary *boundary;
    GVariantBuilder sections[SECTION_COUNT];
} Explainer;

typedef struct {
    const char *value;
    const char *inside; /* or NULL */
    const char *setting;
    const char *origin; /* NULL for a default */
    const char *state;  /* or NULL */
} Row;

/* A path need not be UTF-8. */
static char *text_or_null(const char *bytes) {
    return bytes ? text_from_bytes(bytes, strlen(bytes)) : NULL;
}

static GVariant *row_to_variant(Row row) {
    g_autofree char *value = text_or_null(row.value);
    g_autofree char *inside = text_or_null(row.inside);
    g_autofree char *origin = text_or_null(row.origin);
    return explanation_row_pack(&(ExplanationRow){.value = value,
                                                  .state = row.state,
                                                  .inside = inside,
                                                  .setting = row.setting ? row.setting : "",
                                                  .origin = origin ? origin : "default"});
}

static void add(Explainer *explainer, Section section, Row row) {
    g_variant_builder_add_value(&explainer->sections[section], row_to_variant(row));
}

static void add_setting(Explainer *explainer, Section section, KeyId id, const char *entry,
                        const char *value) {
    add(explainer, section,
        (Row){value, NULL, keys[id].name, layers_origin(explainer->layers, id, entry)});
}

static Row row_for_mount(const Layers *layers, const BoundaryMount *mount) {
    const char *setting = mount->setting;
    const char *source = mount->source;
    const Key *key = key_find(setting);
    KeyId id = key ? (KeyId)(key - keys) : KEY_COUNT;
    if (id == KEY_MOUNT_AT && (mount->read_only || layers_origin(layers, KEY_FILESYSTEM, NULL)))
        id = KEY_FILESYSTEM;
    const char *entry = id == KEY_VOLUMES                         ? strrchr(source, '/') + 1
                        : id == KEY_TOOLCHAINS || id == KEY_CARRY ? NULL
                                                                  : source;
    return (Row){source, mount->destination, key ? keys[id].name : NULL,
                 key ? layers_origin(layers, id, entry) : NULL};
}

static const char *describe_own_mount(const BoundaryMount *mount) {
    const char *kind = mount->kind;
    if (g_str_equal(kind, mount_kind_names[MOUNT_STORAGE]))
        return summary_source_is_volume(mount->source) ? "a private folder, kept for this project"
                                                       : "a private folder";
    if (g_str_equal(kind, mount_kind_names[MOUNT_IMAGE]))
        return "the image";
    if (g_str_equal(kind, mount_kind_names[MOUNT_SCRATCH]))
        return "a private folder, in memory";
    if (g_str_equal(kind, mount_kind_names[MOUNT_TEMPORARY]))
        return "a private folder, emptied by a stop";
    if (g_str_equal(kind, mount_kind_names[MOUNT_SYS]))
        return "the CPUs, the memory and its own limits";
    return mount->read_only ? mount->source : NULL;
}

static void add_mounts(Explainer *explainer) {
    g_autoptr(GPtrArray) mounts = boundary_mounts(explainer->boundary->whole);
    FOR_EACH (BoundaryMount, mount, mounts) {
        Row row = row_for_mount(explainer->layers, mount);
        g_autofree char *source = summary_name_source(mount);
        row.value = row.setting ? source : describe_own_mount(mount);
        bool is_layer = g_str_equal(mount->kind, mount_kind_names[MOUNT_LAYER]);
        g_autofree char *layered =
            is_layer ? g_strconcat(source, ", with its changes kept inside", NULL) : NULL;
        if (is_layer)
            row.value = layered;
        if (row.value && mount->owner && !g_str_equal(mount->kind, mount_kind_names[MOUNT_PIN]) &&
            !path_is_within(row.inside, OWN_DIR) && !boundary_mount_is_mirror(mounts, mount))
            add(explainer, is_layer ? CARRIED : mount->read_only ? READ_ONLY : WRITABLE, row);
    }
}

static void append_keys(GString *text, const char *label, const GPtrArray *names) {
    g_autofree char *joined = g_strjoinv(", ", (char **)names->pdata);
    if (names->len > 0)
        g_string_append_printf(text, "; %s %s", label, joined);
}

/* As the next start would read them. Another user's cannot be read from here. */
static void add_settings_files(Explainer *explainer) {
    const Boundary *boundary = explainer->boundary;
    g_auto(Carried) carried = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(Account) caller = account_of(geteuid(), NULL);
    if (!caller || !g_str_equal(caller->home, boundary->home))
        return;
    if (!carried_read(boundary->whole, &carried, &error))
        add(explainer, WARNINGS, (Row){error->message, .origin = ""});
    FOR_EACH (Copy, copy, carried.copies) {
        g_autoptr(GString) text = g_string_new(copy->place.outside);
        if (copy->is_cordons)
            g_string_printf(text, "%s, with what the profile %s adds", copy->place.inside,
                            copy->row->name);
        else
            g_string_append_printf(text, ", a copy for %s", copy->row->name);
        append_keys(text, "with", copy->kept);
        append_keys(text, "without", copy->left_out);
        append_keys(text, "a secret is taken out of", copy->secrets);
        if (copy->text->len > 0 || copy->left_out->len > 0)
            add(explainer, CARRIED,
                (Row){text->str, copy->place.inside, keys[KEY_CARRY].name,
                      layers_origin(explainer->layers, KEY_CARRY, NULL)});
        FOR_EACH (char, warning, copy->warnings)
            add(explainer, WARNINGS, (Row){warning, .origin = ""});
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
                explainer->boundary->network);
    add_list(explainer, NETWORK, KEY_ALLOW, "allow ");
    add_list(explainer, NETWORK, KEY_DENY, "deny ");
    add_list(explainer, NETWORK, KEY_PUBLISH, "publish ");
    add_list(explainer, NETWORK, KEY_HOST_PORTS, "the host's port ");
    g_autoptr(GVariant) credentials =
        g_variant_lookup_value(explainer->spec, keys[KEY_CREDENTIALS].name, NULL);
    if (credentials)
        FOR_EACH_CHILD (each, credentials) {
            g_auto(CredentialEntry) credential = credential_entry_read(each);
            g_autofree char *value =
                g_strconcat(credential.upstream, " with the secret ", credential.secret, NULL);
            add_setting(explainer, NETWORK, KEY_CREDENTIALS, NULL, value);
        }
    g_autoptr(GVariant) agent_keys =
        g_variant_lookup_value(explainer->spec, keys[KEY_AGENT_KEYS].name, NULL);
    if (agent_keys)
        FOR_EACH_CHILD (each, agent_keys) {
            g_autofree char *value = summary_name_key(each);
            add_setting(explainer, NETWORK, KEY_AGENTS, NULL, value);
        }
}

static void add_limits(Explainer *explainer, GVariant *property) {
    g_auto(LimitsProperty) limits = limits_property_read(property);
    if (limits.cpus <= 0)
        return;
    g_autofree char *cpus = g_strdup_printf("%g CPUs", limits.cpus);
    g_autofree char *memory = format_bytes(limits.memory);
    g_autofree char *tasks = g_strdup_printf("%" G_GUINT64_FORMAT " tasks", limits.tasks);
    add_setting(explainer, LIMITS, KEY_CPUS, NULL, cpus);
    add_setting(explainer, LIMITS, KEY_MEMORY, NULL, memory);
    add_setting(explainer, LIMITS, KEY_TASKS, NULL, tasks);
    g_autofree char *disk = limits.disk ? format_bytes(g_variant_get_uint64(limits.disk)) : NULL;
    if (disk)
        add_setting(explainer, LIMITS, KEY_DISK, NULL, disk);
}

static void add_backend(Explainer *explainer, const WorkspaceProperties *properties) {
    const char *name = properties->backend;
    const char *const *shortfalls = properties->shortfalls;
    add_setting(explainer, BACKEND, KEY_BACKEND, NULL, *name ? name : DAEMON_BACKEND);
    for (size_t i = 0; shortfalls[i]; i++)
        add(explainer, BACKEND, (Row){shortfalls[i], .origin = ""});
}

static void add_environment(Explainer *explainer) {
    const char *const *variables = explainer->boundary->environment;
    for (size_t i = 0; variables[i]; i++) {
        g_autofree char *name = g_strndup(variables[i], strcspn(variables[i], "="));
        KeyId id = layers_origin(explainer->layers, KEY_PASS_ENV, name) ? KEY_PASS_ENV : KEY_ENV;
        const char *origin = layers_origin(explainer->layers, id, name);
        g_autoptr(GVariant) carried =
            g_variant_lookup_value(explainer->spec, keys[KEY_CARRY_ENV].name, NULL);
        if (!origin && carried && g_variant_lookup(carried, name, "&s", NULL))
            add_setting(explainer, ENVIRONMENT, KEY_CARRY, NULL, variables[i]);
        else if (origin ? origin == explainer->layers->labels[LAYER_FOUND]
                        : g_str_equal(name, "PATH"))
            add_setting(explainer, ENVIRONMENT, KEY_TOOLCHAINS, NULL, variables[i]);
        else
            add(explainer, ENVIRONMENT,
                (Row){variables[i], NULL, origin ? keys[id].name : NULL, origin});
    }
    add(explainer, ENVIRONMENT,
        (Row){"the locale, time zone and terminal of each command's caller"});
}

static void add_warnings(Explainer *explainer, const char *const *warnings) {
    add_list(explainer, WARNINGS, KEY_SHOW, "a secret is shown: ");
    add_list(explainer, WARNINGS, KEY_PROTECT, "a protection is lifted: ");
    g_autofree char *missing = edition_describe_missing(explainer->boundary->whole);
    if (missing)
        add(explainer, WARNINGS, (Row){missing, .origin = ""});
    if (explainer->boundary->nesting)
        add_setting(
            explainer, WARNINGS, KEY_NESTING, NULL,
            "nesting weakens hidden and protected files: a program can rename or replace them");
    if (explainer->boundary->review)
        add_setting(explainer, WARNINGS, KEY_FILESYSTEM, NULL,
                    "changes to the project wait for review, and the host's edits may not show "
                    "until a restart");
    for (size_t i = 0; warnings[i]; i++)
        add(explainer, WARNINGS, (Row){warnings[i], .origin = ""});
}

GVariant *explanation_make(const WorkspaceProperties *properties, const Layers *layers) {
    g_auto(Boundary) boundary = boundary_read(properties->boundary);
    Explainer explainer = {layers, properties->spec, &boundary};
    for (Section section = 0; section < SECTION_COUNT; section++)
        g_variant_builder_init(&explainer.sections[section], G_VARIANT_TYPE("aa{sv}"));
    add_settings_files(&explainer);
    add_mounts(&explainer);
    FOR_EACH_CHILD (each, properties->covers) {
        g_auto(CoverRow) cover = cover_row_read(each);
        add(&explainer, cover_row_is_hidden(&cover) ? HIDDEN : PROTECTED,
            row_for_rule(layers, cover.path, cover.rule));
    }
    add_network(&explainer);
    add_limits(&explainer, properties->limits);
    add_backend(&explainer, properties);
    add_environment(&explainer);
    add_warnings(&explainer, properties->warnings);
    GVariantBuilder all = DICT_BUILDER;
    for (Section section = 0; section < SECTION_COUNT; section++)
        dict_add(&all, section_names[section], "aa{sv}", &explainer.sections[section]);
    return g_variant_ref_sink(g_variant_builder_end(&all));
}

/* The rule that covers a path of the host's, or would if the host made it. */
static char *rule_for(const WorkspaceProperties *properties, const BoundaryMount *mount,
                      const char *path, bool hiding) {
    FOR_EACH_CHILD (each, properties->covers) {
        g_auto(CoverRow) cover = cover_row_read(each);
        if (path_is_within(path, cover.path) && hiding == cover_row_is_hidden(&cover) &&
            !(hiding && path_is_within(mount->source, cover.path)))
            return g_strdup(cover.rule);
    }
    g_autoptr(FileRules) rules = boundary_file_rules(properties->boundary);
    const Pattern *pattern =
        access(path, F_OK) < 0
            ? file_rules_find(rules, hiding ? rules->hiding : rules->protecting, path, false)
            : NULL;
    return pattern ? pattern_describe(pattern) : NULL;
}

GVariant *explanation_for_path(const WorkspaceProperties *properties, const Layers *layers,
                               const char *path) {
    g_autofree char *real = path_resolve(path);
    g_autofree char *found = boundary_path_inside(properties->boundary, real);
    const char *inside = found ? found : path;
    g_autoptr(GVariant) showing = boundary_mount_showing(properties->boundary, inside);
    if (!showing)
        return row_to_variant((Row){path, NULL, "nothing mounts it", "", "absent"});
    g_auto(BoundaryMount) mount = boundary_mount_read(showing);
    Row row = row_for_mount(layers, &mount);
    if (!row.setting &&
        (!mount.read_only || g_str_equal(mount.kind, mount_kind_names[MOUNT_IMAGE])))
        return row_to_variant((Row){
            path, NULL, "the workspace has its own there, and not the host's", "", "private"});
    g_autofree char *on_host = path_rebase(inside, mount.destination, mount.source);
    g_autofree char *hiding = rule_for(properties, &mount, on_host, true);
    g_autofree char *protecting = rule_for(properties, &mount, on_host, false);
    if (hiding || protecting)
        row = row_for_rule(layers, path, hiding ? hiding : protecting);
    row.value = path;
    row.inside = inside;
    row.state = section_names[hiding            ? HIDDEN
                              : protecting      ? PROTECTED
                              : mount.read_only ? READ_ONLY
                                                : WRITABLE];
    return row_to_variant(row);
}

char *explanation_reason(const ExplanationRow *row) {
    if (!*row->setting || !*row->origin)
        return g_strdup(row->setting);
    return g_strconcat(row->setting, g_str_equal(row->origin, "default") ? ", by " : ", from ",
                       row->origin, NULL);
}

void explanation_print(GVariant *explanation) {
    g_autoptr(GPtrArray) table = table_new();
    for (Section section = 0; section < SECTION_COUNT; section++) {
        g_autoptr(GVariant) rows =
            g_variant_lookup_value(explanation, section_names[section], NULL);
        g_autofree char *label = g_strdup(section_names[section]);
        *label = g_ascii_toupper(*label);
        FOR_EACH_CHILD (each, rows) {
            g_auto(ExplanationRow) row = explanation_row_read(each);
            g_autofree char *reason = explanation_reason(&row);
            g_autofree char *same = g_strconcat(row.inside, ", ", NULL);
            bool is_elsewhere = *row.inside && !g_str_equal(row.inside, row.value) &&
                                !g_str_has_prefix(row.value, same);
            g_autofree char *text =
                g_strconcat(is_elsewhere ? row.inside : "", is_elsewhere ? " <- " : "", row.value,
                            *reason ? "  (" : NULL, reason, ")", NULL);
            table_row(table, label, text);
            *label = '\0';
        }
    }
    table_print(table);
}
