#include "common/plan/summary.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/boundary.h"
#include "common/plan/plan.h"

enum { HIDDEN_NAMED_MAX = 8 };

char *summary_name_source(GVariant *mount) {
    const char *source = dict_string(mount, "source");
    if (!g_str_equal(dict_string(mount, "kind"), mount_kind_names[MOUNT_STORAGE]))
        return g_strdup(source);
    return path_is_within(source, VOLUMES_DIR)
               ? g_strconcat("volume ", strrchr(source, '/') + 1, NULL)
               : g_strdup("its own work folder");
}

const char *summary_name_access(GVariant *boundary, GVariant *mount) {
    bool is_reviewed = dict_bool(boundary, "review") &&
                       g_str_equal(dict_string(mount, "setting"), keys[KEY_MOUNT_AT].name);
    return dict_bool(mount, "read-only") ? "read-only"
           : is_reviewed                 ? "changes wait for review"
                                         : "writable";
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

static char *describe_mount(GVariant *boundary, GVariant *mount) {
    g_autofree char *source = summary_name_source(mount);
    if (g_str_equal(dict_string(mount, "setting"), keys[KEY_SOCKETS].name))
        return g_strconcat("the socket ", source, NULL);
    return g_strconcat(source, " (", summary_name_access(boundary, mount), ")", NULL);
}

static void sort_mounts(GVariant *boundary, GPtrArray *overview, GPtrArray *openings,
                        GPtrArray *toolchains) {
    g_autoptr(GVariant) mounts = g_variant_lookup_value(boundary, "mounts", NULL);
    FOR_EACH_CHILD (mount, mounts) {
        const char *setting = dict_string(mount, "setting");
        if (!*setting || g_str_equal(dict_string(mount, "kind"), mount_kind_names[MOUNT_PIN]) ||
            boundary_mount_is_mirror(boundary, mount))
            continue;
        if (g_str_equal(setting, keys[KEY_TOOLCHAINS].name))
            g_ptr_array_add(toolchains, g_strdup(dict_string(mount, "destination")));
        else
            g_ptr_array_add(g_str_equal(setting, keys[KEY_MOUNT_AT].name) ? overview : openings,
                            describe_mount(boundary, mount));
    }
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
    g_autoptr(GVariant) credentials =
        g_variant_lookup_value(spec, keys[KEY_CREDENTIALS].name, NULL);
    if (credentials)
        FOR_EACH_CHILD (each, credentials)
            g_ptr_array_add(openings,
                            g_strconcat(dict_string(each, "upstream"), " with the secret ",
                                        dict_string(each, "secret"), NULL));
    g_autoptr(GVariant) git_keys = g_variant_lookup_value(spec, keys[KEY_GIT].name, NULL);
    if (git_keys)
        FOR_EACH_CHILD (each, git_keys)
            g_ptr_array_add(openings,
                            g_strconcat("git at ", dict_string(each, "host"), " with the secret ",
                                        dict_string(each, "secret"), NULL));
    if (dict_bool(spec, keys[KEY_NESTING].name))
        g_ptr_array_add(openings, g_strdup("nesting, which weakens hidden and protected files"));
}

static void sort_covers(GVariant *covers, const char *project, GPtrArray *overview,
                        GPtrArray *named) {
    unsigned hidden = 0;
    FOR_EACH_CHILD (cover, covers) {
        const char *path = dict_string(cover, "path");
        if (g_str_equal(dict_string(cover, "state"), "hidden") && ++hidden <= HIDDEN_NAMED_MAX)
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

GStrv summary_lines(GVariant *properties) {
    g_autoptr(GVariant) spec = g_variant_lookup_value(properties, "Spec", NULL);
    g_autoptr(GVariant) boundary = g_variant_lookup_value(properties, "Boundary", NULL);
    g_autoptr(GVariant) limits = g_variant_lookup_value(properties, "Limits", NULL);
    g_autoptr(GVariant) covers = g_variant_lookup_value(properties, "Covers", NULL);
    g_autoptr(GPtrArray) overview = items_new();
    g_autoptr(GPtrArray) openings = items_new();
    g_autoptr(GPtrArray) toolchains = items_new();
    g_autoptr(GPtrArray) hidden = items_new();
    g_autofree char *memory = format_bytes((guint64)dict_number(limits, "memory"));
    sort_mounts(boundary, overview, openings, toolchains);
    if (!g_str_equal(dict_string(boundary, "image"), HOST_IMAGE))
        g_ptr_array_add(overview,
                        g_strconcat("image ", dict_string(boundary, "image"),
                                    dict_bool(boundary, "sudo") ? " with sudo" : "", NULL));
    g_ptr_array_add(overview, g_strconcat("network ", dict_string(boundary, "network"), NULL));
    if (dict_number(limits, "cpus") > 0)
        g_ptr_array_add(overview,
                        g_strdup_printf("%g CPUs, %s", dict_number(limits, "cpus"), memory));
    sort_covers(covers, dict_string(spec, keys[KEY_PROJECT].name), overview, hidden);
    add_settings(spec, openings);
    g_autofree const char **shortfalls = dict_strings(properties, "Shortfalls");
    if (*dict_string(spec, keys[KEY_BACKEND].name))
        g_ptr_array_add(overview,
                        g_strconcat("on ", dict_string(spec, keys[KEY_BACKEND].name), NULL));
    for (size_t i = 0; shortfalls[i]; i++)
        g_ptr_array_add(overview, g_strdup(shortfalls[i]));
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    add_line(lines, dict_string(properties, "Name"), overview, "");
    add_line(lines, "also open", openings, "");
    add_line(lines, "toolchains, read-only", toolchains, "");
    add_line(lines, "hidden", hidden, "; to show one, use --show or secrets.show");
    return g_strv_builder_end(lines);
}

/* Free the array, not its strings. */
static const char **new_warnings(GVariant *properties) {
    const char **warnings = dict_strings(properties, "Warnings");
    g_autofree const char **reminders = dict_strings(properties, "Reminders");
    const char **kept = warnings;
    for (const char **warning = warnings; *warning; warning++)
        if (!g_strv_contains(reminders, *warning))
            *kept++ = *warning;
    *kept = NULL;
    return warnings;
}

GStrv summary_notes(GVariant *properties) {
    enum { NOTE_CHARACTERS = 400 };
    g_auto(GStrv) lines = summary_lines(properties);
    g_autofree const char **warnings = new_warnings(properties);
    const char *const *groups[] = {(const char *const *)lines, warnings};
    GPtrArray *notes = g_ptr_array_new_null_terminated(1, NULL, true);
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        for (const char *const *line = groups[i]; *line; line++)
            g_ptr_array_add(
                notes, g_utf8_substring(*line, 0, MIN(g_utf8_strlen(*line, -1), NOTE_CHARACTERS)));
    return (GStrv)g_ptr_array_free(notes, false);
}

void print_summary(GVariant *properties) {
    g_auto(GStrv) lines = summary_lines(properties);
    g_autofree char *text = g_strjoinv("\n", lines);
    message_print(text);
}

void print_warnings(GVariant *properties) {
    g_autofree const char **warnings = new_warnings(properties);
    for (size_t i = 0; warnings[i]; i++)
        warning_print("%s", warnings[i]);
}
