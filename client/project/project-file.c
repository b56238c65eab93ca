#include "client/project/project-file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "client/project/near-miss.h"
#include "client/project/resolve.h"
#include "client/project/slips.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/quantity.h"
#include "common/base/settings.h"
#include "common/plan/klangk.h"

/* Keys that only files have, from Klangk. */
#define OLD_SERVICE_KEY "workspace.default-command"
#define NAME_KEY "workspace.name"
/* Only the user's own file has these two. */
#define PROJECTS_KEY "projects"
#define KLANGK_KEY "klangk"
#define STACK_KEY "sandboxes"
/* Only an entry of a stack has these, as key_normalize() spells them. */
#define SHORT_KEYS                                                                                 \
    "name", "cpus", "memorymb", "memory-mb", "internet", "commandtimeoutseconds",                  \
        "command-timeout-seconds"

typedef struct {
    const char *path;
    const char *folder; /* the project's */
    Spec *spec;
    bool is_personal;
    bool is_override; /* a part of the user's own file, for one project */
    bool may_have_stack;
    bool is_entry;
    const YamlNode *projects, *klangk, *stack;
    const char *name; /* an entry's */
    bool has_service;
    GPtrArray *warnings;
} Reader;

/* Entry by entry, so that an error has the entry's own line. */
static bool read_entries(Spec *spec, const char *key, const YamlNode *list, unsigned *line,
                         GError **error) {
    YamlNode **children = (YamlNode **)list->children->pdata;
    bool pairs = list->kind == NODE_MAPPING;
    for (guint i = 0; i < list->children->len; i += pairs ? 2 : 1) {
        *line = children[i]->line;
        GVariant *entry =
            pairs ? g_variant_new("{sv}", children[i]->text, yaml_to_variant(children[i + 1]))
                  : yaml_to_variant(children[i]);
        if (!spec_set(spec, key, entry, error))
            return false;
    }
    return true;
}

static bool read_short_key(Reader *reader, const char *key, const YamlNode *value, GError **error) {
    Spec *spec = reader->spec;
    bool is_open = false;
    if (!value->text)
        return fail(error, ERROR_INVALID_ARGUMENT, "%s must be one value", key);
    if (value->kind == NODE_NULL && !g_str_equal(key, "internet"))
        return true;
    if (g_str_equal(key, "name"))
        return name_check("entry", reader->name = value->text, error);
    g_autofree char *text = g_strconcat(value->text, *key == 'm' ? "M" : "", NULL);
    if (!g_str_equal(key, "internet"))
        return spec_set_text(spec,
                             *key == 'm'                ? KEY_MEMORY
                             : g_str_equal(key, "cpus") ? KEY_CPUS
                                                        : KEY_COMMAND_TIMEOUT,
                             text, error);
    if (!parse_switch(text, &is_open, error))
        return context(error, "internet");
    if (!is_open) {
        spec_unset(spec, KEY_ALLOW);
        spec_unset(spec, KEY_DENY);
    }
    return spec_set_text(spec, KEY_NETWORK_MODE, is_open ? "internet" : "none", error);
}

/* An entry's list takes the place of the file's, unless losing that would open something. */
static void override_list(Spec *spec, KeyId id) {
    if (id != KEY_ENV && id != KEY_HIDE && id != KEY_PROTECT && id != KEY_DENY &&
        id != KEY_GUARD_DENY)
        spec_unset(spec, id);
}

static void warn_at(const Reader *reader, unsigned line, const char *text) {
    g_ptr_array_add(reader->warnings, g_strdup_printf("%s:%u: %s", reader->path, line, text));
}

/* As when all its entries are commented out. */
static bool is_blank(const YamlNode *node) {
    FOR_EACH (YamlNode, child, node->children)
        if (!is_blank(child))
            return false;
    return node->kind != NODE_SCALAR || !node->text[strspn(node->text, " \t\r\n")];
}

static bool check_pair(const Reader *reader, KeyId id, const YamlNode *name, const YamlNode *value,
                       GError **error) {
    if (id == KEY_ENV && g_strv_contains(ARGV("network", "guard", "tools"), name->text))
        warn_at(reader, name->line,
                "this sets a variable, since it is indented under env; a setting starts at the "
                "line's beginning");
    return (id != KEY_MOUNTS && id != KEY_VOLUMES) ||
           g_ascii_strcasecmp(name->text, "options") != 0 || value->kind != NODE_NULL ||
           fail(error, ERROR_INVALID_ARGUMENT, "%s: options has no value", keys[id].name) ||
           hint(error, "Give ro or rw.");
}

static bool check_for_slips(const Reader *reader, KeyId id, const YamlNode *node, unsigned *line,
                            GError **error) {
    YamlNode **children = (YamlNode **)node->children->pdata;
    bool pairs = node->kind == NODE_MAPPING;
    for (guint i = 0; i < node->children->len; i += pairs ? 2 : 1) {
        *line = children[i]->line;
        if (!(pairs ? check_pair(reader, id, children[i], children[i + 1], error)
                    : check_for_slips(reader, id, children[i], line, error)))
            return false;
    }
    if (node->children->len > 0)
        return true;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    bool sound = slips_check(id, is_blank(node) ? "" : node->text, reader->folder, warnings, error);
    FOR_EACH (char, warning, warnings)
        warn_at(reader, *line, warning);
    return sound;
}

/* For the lists that give everything when they are left out, an empty one gives nothing. */
static bool read_empty_list(Spec *spec, KeyId id, GError **error) {
    return id == KEY_TOOLCHAINS || id == KEY_CARRY
               ? spec_set_text(spec, id, "none", error)
               : spec_set(spec, keys[id].name, g_variant_new("as", NULL), error);
}

static bool read_key(Reader *reader, const Key *key, const YamlNode *value, unsigned *line,
                     GError **error) {
    if (key == &keys[KEY_SERVICE_COMMAND] && value->kind != NODE_NULL) {
        if (reader->has_service)
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "default-command and service-command are the same key") ||
                   hint(error, "Keep service-command.");
        reader->has_service = true;
    }
    KeyId id = (KeyId)(key - keys);
    unsigned key_line = *line;
    if (!check_for_slips(reader, id, value, line, error))
        return false;
    *line = key_line;
    if (reader->is_entry && key_is_list(key))
        override_list(reader->spec, id);
    if (key_is_list(key) && is_blank(value))
        return read_empty_list(reader->spec, id, error);
    /* YAML reads a lone ~ as null, but in a path it is the home. */
    if (key->kind == KIND_DESTINATION && g_strcmp0(value->text, "~") == 0)
        return spec_set(reader->spec, key->name, g_variant_new_string("~"), error);
    if (key_is_list(key) && value->children->len > 0 &&
        (value->kind == NODE_SEQUENCE || (value->kind == NODE_MAPPING && key->kind == KIND_ENV)))
        return read_entries(reader->spec, key->name, value, line, error);
    return spec_set(reader->spec, key->name, yaml_to_variant(value), error);
}

static bool on_setting(const char *key, const YamlNode *value, unsigned *line, void *data,
                       GError **error) {
    Reader *reader = data;
    if (g_str_equal(key, PROJECTS_KEY)) {
        reader->projects = value;
        return value->kind == NODE_MAPPING || value->kind == NODE_NULL ||
               fail(error, ERROR_INVALID_ARGUMENT,
                    PROJECTS_KEY " must hold 'folder: settings' lines");
    }
    if (g_str_equal(key, KLANGK_KEY)) {
        reader->klangk = value;
        return value->kind == NODE_MAPPING || value->kind == NODE_NULL ||
               fail(error, ERROR_INVALID_ARGUMENT,
                    KLANGK_KEY " must hold secret, upstream and model");
    }
    if (g_str_equal(key, NAME_KEY)) {
        warn_at(reader, *line, NAME_KEY " is ignored; the name comes from the command line");
        return true;
    }
    if (g_str_equal(key, STACK_KEY)) {
        reader->stack = value;
        return value->kind != NODE_SCALAR ||
               fail(error, ERROR_INVALID_ARGUMENT,
                    STACK_KEY " must be a list of entries, each with a name");
    }
    const Key *known =
        g_str_equal(key, OLD_SERVICE_KEY) ? &keys[KEY_SERVICE_COMMAND] : key_find(key);
    if (known && known->is_personal && !reader->is_personal && !reader->is_override)
        return fail(error, ERROR_REFUSED, "%s: a project's file cannot choose where it runs",
                    key) ||
               hint(error, "Use --%s, or put it in ~/" USER_CONFIG_DIR "/config.yaml.",
                    known->flag);
    return known ? read_key(reader, known, value, line, error)
                 : read_short_key(reader, key, value, error);
}

/* `base` is what the settings start as, or NULL. */
static Spec *read_settings(Reader *reader, const YamlNode *root, const Spec *base, GError **error) {
    g_auto(GStrv) names = key_names(true);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)names);
    g_strv_builder_add_many(builder, OLD_SERVICE_KEY, NAME_KEY,
                            reader->is_personal      ? PROJECTS_KEY
                            : reader->may_have_stack ? STACK_KEY
                                                     : NULL,
                            NULL);
    if (reader->is_personal)
        g_strv_builder_add(builder, KLANGK_KEY);
    for (KeyId id = 0; id < KEY_COUNT; id++)
        if (keys[id].is_personal)
            g_strv_builder_add(builder, keys[id].name);
    if (reader->is_entry)
        g_strv_builder_add_many(builder, SHORT_KEYS, NULL);
    g_auto(GStrv) known = g_strv_builder_end(builder);
    g_autoptr(Spec) spec = reader->spec = spec_new();
    return (!base || spec_merge(spec, base, error)) &&
                   settings_walk(reader->path, root, (const char *const *)known, on_setting, reader,
                                 error) &&
                   (slips_check_paths_inside(spec, reader->folder, error) ||
                    context(error, "%s", reader->path))
               ? g_steal_pointer(&spec)
               : NULL;
}

static void stack_entry_free(void *data) {
    g_autofree StackEntry *entry = data;
    g_free(entry->name);
    spec_free(entry->spec);
}

GPtrArray *stack_entries_new(void) {
    return g_ptr_array_new_with_free_func(stack_entry_free);
}

static bool check_entry_name(const char *name, const GPtrArray *entries, GError **error) {
    if (!name)
        return fail(error, ERROR_INVALID_ARGUMENT, "an entry of " STACK_KEY " needs a name");
    if (entries->len >= STACK_MEMBERS_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a stack has up to %d entries", STACK_MEMBERS_MAX);
    FOR_EACH (StackEntry, other, entries)
        if (g_ascii_strcasecmp(other->name, name) == 0)
            return fail(error, ERROR_INVALID_ARGUMENT, "two entries have the name '%s'", name);
    return name_check("entry", name, error);
}

/* A list of entries with names, or a mapping of names to entries. */
static bool read_stack(const Reader *top, GPtrArray *entries, GError **error) {
    const GPtrArray *nodes = top->stack && entries ? top->stack->children : NULL;
    bool is_mapping = nodes && top->stack->kind == NODE_MAPPING;
    for (guint i = 0; nodes && i < nodes->len; i++) {
        Reader reader = {top->path, top->folder, .is_entry = true, .warnings = top->warnings,
                         .name = is_mapping ? ((YamlNode *)nodes->pdata[i++])->text : NULL};
        const YamlNode *node = nodes->pdata[i];
        g_autoptr(Spec) spec = read_settings(&reader, node, top->spec, error);
        if (!spec)
            return false;
        if (!check_entry_name(reader.name, entries, error))
            return context(error, "%s:%u", top->path, node->line);
        g_ptr_array_add(entries,
                        g_memdup2(&(StackEntry){g_strdup(reader.name), g_steal_pointer(&spec)},
                                  sizeof(StackEntry)));
    }
    return true;
}

Spec *project_file_parse(const char *path, const YamlNode *root, GPtrArray *warnings,
                         GPtrArray *entries, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    Reader reader = {path, folder, .may_have_stack = entries != NULL, .warnings = warnings};
    g_autoptr(Spec) spec = read_settings(&reader, root, NULL, error);
    return spec && read_stack(&reader, entries, error) ? g_steal_pointer(&spec) : NULL;
}

static bool read_overrides(const Reader *reader, const char *home, const char *folder,
                           Spec *overrides, GError **error) {
    const GPtrArray *entries = reader->projects ? reader->projects->children : NULL;
    for (guint i = 0; entries && i < entries->len; i += 2) {
        const YamlNode *name = entries->pdata[i];
        if (*name->text != '/' && !path_is_within(name->text, "~"))
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "%s:%u: the project '%s' starts with neither / nor ~/", reader->path,
                        name->line, name->text);
        g_autofree char *named = source_resolve(name->text, home, "/");
        if (strpbrk(name->text, "*{") && access(named, F_OK) < 0)
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "%s:%u: the project '%s' is a pattern, which is not expanded", reader->path,
                        name->line, name->text) ||
                   hint(error, "Name each folder. An anchor lets them share their settings.");
        Reader own = {reader->path, named, .is_override = true, .warnings = reader->warnings};
        g_autoptr(Spec) spec = read_settings(&own, entries->pdata[i + 1], NULL, error);
        if (!spec || (g_strcmp0(named, folder) == 0 && !spec_merge(overrides, spec, error)))
            return false;
    }
    return true;
}

typedef struct {
    Spec *spec;
    GVariantBuilder credential;
} KlangkReader;

static bool on_klangk_setting(const char *key, const YamlNode *value, unsigned *line, void *data,
                              GError **error) {
    KlangkReader *reader = data;
    if (value->kind != NODE_SCALAR)
        return fail(error, ERROR_INVALID_ARGUMENT, KLANGK_KEY ".%s takes one value", key);
    if (!g_str_equal(key, "model")) {
        g_variant_builder_add(&reader->credential, "{sv}", key, yaml_to_variant(value));
        return true;
    }
    g_autofree char *variable = g_strconcat(KLANGK_MODEL_VARIABLE "=", value->text, NULL);
    return spec_set_text(reader->spec, KEY_ENV, variable, error);
}

/* The LLM proxy, as an entry of credentials. It is checked whether or not it applies. */
static bool read_klangk(const Reader *top, Spec *defaults, bool applies, GError **error) {
    if (!top->klangk || is_blank(top->klangk))
        return true;
    g_autoptr(Spec) spec = spec_new();
    KlangkReader reader = {spec, G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT)};
    g_variant_builder_add(&reader.credential, "{sv}", "url-env",
                          g_variant_new_string(KLANGK_PROXY_VARIABLE));
    bool is_read =
        settings_walk(top->path, top->klangk, ARGV("secret", "upstream", "header", "model"),
                      on_klangk_setting, &reader, error);
    g_autoptr(GVariant) entry = g_variant_ref_sink(g_variant_builder_end(&reader.credential));
    return is_read &&
           (spec_set(spec, keys[KEY_CREDENTIALS].name, entry, error) ||
            context(error, "%s:%u: " KLANGK_KEY, top->path, top->klangk->line)) &&
           (!applies || spec_merge(defaults, spec, error));
}

static bool is_klangks(const Project *project) {
    return project->file && g_str_has_suffix(project->file, KLANGK_FILE);
}

static YamlNode *load_personal(const char *path, GError **error) {
    /* A link that leads nowhere is there, and cannot be read. */
    bool is_missing = faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
    g_autofree char *missed = near_miss_of_personal_file(path);
    if (missed && is_missing) {
        error_set(error, ERROR_INVALID_ARGUMENT, "Cordon does not read %s", missed);
        error_add_hint(error, "Move it to %s.", path);
        return NULL;
    }
    if (missed)
        warning_print("%s is not read; your settings come from %s", missed, path);
    return is_missing ? yaml_parse(path, "", 0, error) : yaml_load(path, error);
}

bool personal_file_read(const char *path, const char *home, const Project *project, Spec **defaults,
                        Spec **overrides, GError **error) {
    const char *folder = project->folder;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(YamlNode) root = load_personal(path, error);
    Reader reader = {path, folder ? folder : home, .is_personal = true, .warnings = warnings};
    *overrides = spec_new();
    if (!root || !(*defaults = read_settings(&reader, root, NULL, error)) ||
        !read_klangk(&reader, *defaults, is_klangks(project), error) ||
        !read_overrides(&reader, home, folder, *overrides, error))
        return false;
    FOR_EACH (char, warning, warnings)
        warning_print("%s", warning);
    return true;
}

Spec *project_read(const Project *project, GPtrArray *entries, GError **error) {
    if (!project->file)
        return spec_new();
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(YamlNode) root = yaml_load(project->file, error);
    g_autoptr(GPtrArray) unwanted = stack_entries_new();
    Spec *spec = root ? project_file_parse(project->file, root, warnings,
                                           entries ? entries : unwanted, error)
                      : NULL;
    /* Klangk's workspaces have sudo whenever the administrator allows it. */
    if (spec && is_klangks(project)) {
        spec_set_text(spec, KEY_SUDO_IF_ALLOWED, "true", NULL);
        spec_set_text(spec, KEY_ENV, KLANGK_SWITCH "=1", NULL);
        FOR_EACH (StackEntry, entry, entries)
            spec_set_text(entry->spec, KEY_ENV, KLANGK_SWITCH "=1", NULL);
    }
    if (spec && unwanted->len > 0)
        warning_print(
            "this uses only the top-level settings of %s; cordon sandbox makes its " STACK_KEY,
            project->file);
    FOR_EACH (char, warning, warnings)
        warning_print("%s", warning);
    return spec;
}
