#include "common/plan/summary.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/plan.h"
#include "common/spec/credential.h"

enum { HIDDEN_NAMED_MAX = 8 };

/* The few of a workspace's properties that a summary needs. The whole list belongs to common/wire,
 * which is not below this layer. */
#define SUMMARY_PROPERTIES_FIELDS(F)                                                               \
    F(TEXT, name, "Name")                                                                          \
    F(TEXTS, lines, "Summary")                                                                     \
    F(TEXTS, shortfalls, "Shortfalls")                                                             \
    F(TEXTS, warnings, "Warnings")                                                                 \
    F(TEXTS, reminders, "Reminders")                                                               \
    F(VALUE, limits, "Limits", "a{sv}")                                                            \
    F(VALUE, spec, "Spec", "a{sv}")                                                                \
    F(VALUE, boundary, "Boundary", "a{sv}")                                                        \
    F(VALUE, covers, "Covers", "aa{sv}")
DICT_TYPE(SummaryProperties, summary_properties, SUMMARY_PROPERTIES_FIELDS)

/* A client is not told where a user's engine has its state. */
bool summary_source_is_volume(const char *source) {
    return path_is_within(source, VOLUMES_DIR) || strstr(source, "/engine/volumes/");
}

char *summary_name_source(const BoundaryMount *mount) {
    if (!g_str_equal(mount->kind, mount_kind_names[MOUNT_STORAGE]))
        return g_strdup(mount->source);
    return summary_source_is_volume(mount->source)
               ? g_strconcat("volume ", strrchr(mount->source, '/') + 1, NULL)
               : g_strdup("its own work folder");
}

const char *summary_name_access(const Boundary *boundary, const BoundaryMount *mount) {
    bool is_reviewed = boundary->review && g_str_equal(mount->setting, keys[KEY_MOUNT_AT].name);
    return mount->read_only ? "read-only" : is_reviewed ? "changes wait for review" : "writable";
}

static void add_line(GStrvBuilder *lines, const char *label, GPtrArray *items, const char *end) {
    if (items->len == 0)
        return;
    g_autofree char *joined = g_strjoinv(", ", (char **)items->pdata);
    g_autofree char *line = g_strconcat(label, ": ", joined, end, NULL);
    g_autofree char *escaped = text_escape(line);
    g_strv_builder_add(lines, escaped);
}

static GPtrArray *items_new(void) {
    return g_ptr_array_new_null_terminated(0, g_free, true);
}

static char *describe_mount(const Boundary *boundary, const BoundaryMount *mount) {
    g_autofree char *source = summary_name_source(mount);
    if (g_str_equal(mount->setting, keys[KEY_SOCKETS].name))
        return g_strconcat("the socket ", source, NULL);
    if (g_str_equal(mount->setting, keys[KEY_DEVICES].name))
        return g_strconcat("the device ", source, NULL);
    return g_strconcat(source, " (", summary_name_access(boundary, mount), ")", NULL);
}

static void sort_mounts(const Boundary *boundary, const GPtrArray *mounts, GPtrArray *overview,
                        GPtrArray *openings, GPtrArray *toolchains, GPtrArray *layered,
                        GPtrArray *carried) {
    FOR_EACH (BoundaryMount, mount, mounts) {
        if (!*mount->setting || g_str_equal(mount->kind, mount_kind_names[MOUNT_PIN]) ||
            boundary_mount_is_mirror(mounts, mount))
            continue;
        if (g_str_equal(mount->setting, keys[KEY_TOOLCHAINS].name)) {
            if (mount->owner)
                g_ptr_array_add(mount->read_only ? toolchains : layered,
                                g_strdup(mount->destination));
        } else if (g_str_equal(mount->setting, keys[KEY_CARRY].name))
            g_ptr_array_add(carried, g_strdup(mount->destination));
        else
            g_ptr_array_add(g_str_equal(mount->setting, keys[KEY_MOUNT_AT].name) ? overview
                                                                                 : openings,
                            describe_mount(boundary, mount));
    }
}

static void add_secrets(GVariant *spec, GPtrArray *openings) {
    g_autoptr(GVariant) credentials =
        g_variant_lookup_value(spec, keys[KEY_CREDENTIALS].name, NULL);
    if (credentials)
        FOR_EACH_CHILD (entry, credentials) {
            g_auto(CredentialEntry) each = credential_entry_read(entry);
            g_ptr_array_add(openings,
                            g_strconcat(each.upstream, " with the secret ", each.secret, NULL));
        }
    g_autoptr(GVariant) git_keys = g_variant_lookup_value(spec, keys[KEY_GIT].name, NULL);
    if (git_keys)
        FOR_EACH_CHILD (entry, git_keys) {
            g_auto(GitKey) each = git_key_read(entry);
            g_ptr_array_add(openings, g_strconcat("git at ", each.host, " with the secret ",
                                                  each.secret, NULL));
        }
}

char *summary_name_key(GVariant *agent_key) {
    g_auto(AgentKey) key = agent_key_read(agent_key);
    return g_strconcat(*key.secret ? "the secret " : "$", key.secret, key.variable,
                       " stays outside, and goes only to ", key.upstream, NULL);
}

static void add_profiles(const Boundary *boundary, GVariant *spec, GStrvBuilder *lines) {
    g_autoptr(GVariant) agent_keys = g_variant_lookup_value(spec, keys[KEY_AGENT_KEYS].name, NULL);
    g_autofree char *names = g_strjoinv(", ", (char **)boundary->agents);
    g_autofree char *label = g_strconcat("profile ", names, NULL);
    g_autoptr(GPtrArray) items = items_new();
    g_autoptr(GVariant) credentials =
        g_variant_lookup_value(spec, keys[KEY_CREDENTIALS].name, NULL);
    if (agent_keys)
        FOR_EACH_CHILD (entry, agent_keys)
            g_ptr_array_add(items, summary_name_key(entry));
    else
        g_ptr_array_add(items,
                        g_strdup(credentials ? "its key is as credentials says"
                                             : "no key is held for it, so it uses its own login"));
    if (*names)
        add_line(lines, label, items, "");
}

static void add_settings(GVariant *spec, GPtrArray *openings) {
    static const struct {
        KeyId id;
        const char *words;
    } lists[] = {{KEY_ALLOW, "the host "},
                 {KEY_HOST_PORTS, "the host's port "},
                 {KEY_PUBLISH, "the published port "},
                 {KEY_PASS_ENV, "$"},
                 {KEY_SHOW, "the secret file "}};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        g_autofree const char **entries = dict_strings(spec, keys[lists[list].id].name);
        for (size_t i = 0; entries[i]; i++)
            g_ptr_array_add(openings, g_strconcat(lists[list].words, entries[i], NULL));
    }
    g_autofree const char **protect = dict_strings(spec, keys[KEY_PROTECT].name);
    for (size_t i = 0; protect[i]; i++)
        if (*protect[i] == '!')
            g_ptr_array_add(openings, g_strconcat(protect[i] + 1, " (unprotected)", NULL));
    add_secrets(spec, openings);
    if (dict_bool(spec, keys[KEY_NESTING].name))
        g_ptr_array_add(openings, g_strdup("nesting, which weakens hidden and protected files"));
}

static void sort_covers(GVariant *covers, const char *project, GPtrArray *overview,
                        GPtrArray *named) {
    unsigned hidden = 0;
    FOR_EACH_CHILD (entry, covers) {
        g_auto(CoverRow) cover = cover_row_read(entry);
        const char *path = cover.path;
        if (cover_row_is_hidden(&cover) && ++hidden <= HIDDEN_NAMED_MAX)
            g_ptr_array_add(
                named,
                g_strdup(*project && path_below(path, project) ? path_below(path, project) : path));
    }
    if (hidden > HIDDEN_NAMED_MAX)
        g_ptr_array_add(named, g_strdup_printf("and %u more that cordon explain lists",
                                               hidden - HIDDEN_NAMED_MAX));
    g_ptr_array_add(overview, g_strdup_printf("%u hidden, %zu protected", hidden,
                                              g_variant_n_children(covers) - hidden));
}

static void add_system(const Boundary *boundary, const LimitsProperty *limits,
                       GPtrArray *overview) {
    g_autofree char *memory = format_bytes(limits->memory);
    if (!g_str_equal(boundary->image, HOST_IMAGE))
        g_ptr_array_add(overview, g_strconcat("image ", boundary->image,
                                              boundary->sudo ? " with sudo" : "", NULL));
    g_ptr_array_add(overview, g_strconcat("network ", boundary->network, NULL));
    if (limits->cpus > 0)
        g_ptr_array_add(overview, g_strdup_printf("%g CPUs, %s", limits->cpus, memory));
}

static void add_backend(const SummaryProperties *workspace, GPtrArray *overview) {
    const char *backend = dict_string(workspace->spec, keys[KEY_BACKEND].name);
    if (*backend)
        g_ptr_array_add(overview, g_strconcat("on ", backend, NULL));
    for (const char *const *shortfall = workspace->shortfalls; *shortfall; shortfall++)
        g_ptr_array_add(overview, g_strdup(*shortfall));
}

GStrv summary_make(GVariant *properties, const GPtrArray *mounts) {
    g_auto(SummaryProperties) workspace = summary_properties_read(properties);
    g_auto(Boundary) boundary = boundary_read(workspace.boundary);
    g_auto(LimitsProperty) limits = limits_property_read(workspace.limits);
    g_autoptr(GPtrArray) overview = items_new();
    g_autoptr(GPtrArray) openings = items_new();
    g_autoptr(GPtrArray) toolchains = items_new();
    g_autoptr(GPtrArray) layered = items_new();
    g_autoptr(GPtrArray) hidden = items_new();
    g_autoptr(GPtrArray) carried = items_new();
    sort_mounts(&boundary, mounts, overview, openings, toolchains, layered, carried);
    add_system(&boundary, &limits, overview);
    sort_covers(workspace.covers, dict_string(workspace.spec, keys[KEY_PROJECT].name), overview,
                hidden);
    add_settings(workspace.spec, openings);
    add_backend(&workspace, overview);

    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    add_line(lines, workspace.name, overview, "");
    add_profiles(&boundary, workspace.spec, lines);
    add_line(lines, "also open", openings, "");
    add_line(lines, "toolchains, read-only", toolchains, "");
    add_line(lines, "toolchains", layered, "; what you install there stays inside");
    add_line(lines, "with your settings", carried, "; changes there stay inside");
    add_line(lines, "hidden", hidden, "; to show one, use --show or secrets.show");
    return g_strv_builder_end(lines);
}

GStrv summary_lines(GVariant *properties) {
    g_auto(SummaryProperties) workspace = summary_properties_read(properties);
    if (workspace.lines[0])
        return g_strdupv((char **)workspace.lines);
    g_autoptr(GPtrArray) mounts = boundary_mounts(workspace.boundary);
    return summary_make(properties, mounts);
}

static GStrv new_warnings(GVariant *properties) {
    g_auto(SummaryProperties) workspace = summary_properties_read(properties);
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (const char *const *warning = workspace.warnings; *warning; warning++)
        if (!g_strv_contains(workspace.reminders, *warning))
            g_strv_builder_add(kept, *warning);
    return g_strv_builder_end(kept);
}

GStrv summary_notes(GVariant *properties) {
    enum { NOTE_CHARACTERS = 400 };
    g_auto(GStrv) lines = summary_lines(properties);
    g_auto(GStrv) warnings = new_warnings(properties);
    const GStrv groups[] = {lines, warnings};
    GPtrArray *notes = g_ptr_array_new_null_terminated(1, NULL, true);
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        for (char **line = groups[i]; *line; line++)
            g_ptr_array_add(
                notes, g_utf8_substring(*line, 0, MIN(g_utf8_strlen(*line, -1), NOTE_CHARACTERS)));
    return (GStrv)g_ptr_array_free(notes, false);
}

void print_summary(GVariant *properties, const char *addition) {
    g_auto(GStrv) lines = summary_lines(properties);
    g_autofree char *first = lines[0];
    lines[0] = g_strconcat(first, addition, NULL);
    g_autofree char *text = g_strjoinv("\n", lines);
    message_print(text);
}

void print_warnings(GVariant *properties) {
    g_auto(GStrv) warnings = new_warnings(properties);
    for (size_t i = 0; warnings[i]; i++)
        warning_print("%s", warnings[i]);
}
