#include "common/spec-value.h"

#include <string.h>

#include "common/credential.h"
#include "common/error.h"
#include "common/fields.h"
#include "common/guard.h"
#include "common/names.h"
#include "common/net-rule.h"
#include "common/pattern.h"
#include "common/process.h"
#include "common/quantity.h"
#include "common/settings.h"
#include "common/text.h"
#include "common/tools.h"
#include "common/variant.h"

/* The kernel takes 128 KiB in one argument or variable. */
enum { TEXT_MAX = 64 * 1024 };

static char *single_text(GVariant *input, GError **error) {
    g_autoptr(GVariant) value = variant_unwrap(input);
    g_autofree char *text = variant_to_text(value);
    if (!text) {
        error_set(error, ERROR_INVALID_ARGUMENT, "expected one value, not a list or a mapping");
        error_add_hint(error, "Quote text that starts with '[' or '{', or holds ': '.");
    } else if (strlen(text) > TEXT_MAX) {
        error_set(error, ERROR_LIMIT_EXCEEDED, "the value is longer than %d bytes", TEXT_MAX);
    } else {
        return g_steal_pointer(&text);
    }
    return NULL;
}

static bool check_path(const char *path, GError **error) {
    if (strlen(path) >= PATH_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a path is longer than %d bytes", PATH_MAX - 1);
    if (path[0] == '~' && path[1] != '/' && path[1] != '\0')
        return fail(error, ERROR_INVALID_ARGUMENT, "cannot expand %s", path) ||
               hint(error, "Only ~ and ~/ are expanded. Write the full path, or ./%s.", path);
    return true;
}

static bool parse_choice(const Key *key, const char *text, GVariant **value, GError **error) {
    g_autofree char *word = g_strstrip(key_normalize(text));
    bool is_on = false;
    bool is_switch = g_strv_contains(key->choices, "on") && parse_switch(word, &is_on, NULL);
    if (is_switch || g_strv_contains(key->choices, word)) {
        *value = g_variant_new_string(!is_switch ? word : is_on ? "on" : "off");
        return true;
    }
    g_autofree char *choices = g_strjoinv(", ", (char **)key->choices);
    return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not one of its values", text) ||
           hint(error, "Choose one of: %s.", choices);
}

static bool parse_amount(const Key *key, const char *text, GVariant **value, GError **error) {
    double amount = 0;
    if (!(key->kind == KIND_SECONDS ? parse_seconds
          : key->kind == KIND_BYTES ? parse_bytes
          : key->kind == KIND_COUNT ? parse_count
                                    : parse_number)(text, &amount, error))
        return false;
    if (amount < key->minimum || amount > key->maximum) {
        error_set(error, ERROR_INVALID_ARGUMENT, "'%s' is out of range", text);
        if (key->kind != KIND_BYTES)
            return hint(error, "Give %.15g to %.15g.", key->minimum, key->maximum);
        g_autofree char *minimum = format_bytes((guint64)key->minimum);
        g_autofree char *maximum = format_bytes((guint64)key->maximum);
        return hint(error, "Give %s to %s; a number with no unit is bytes.", minimum, maximum);
    }
    bool whole = key->kind == KIND_BYTES || key->kind == KIND_COUNT;
    *value = whole ? g_variant_new_uint64((guint64)amount) : g_variant_new_double(amount);
    return true;
}

static bool parse_single(const Key *key, GVariant *input, GVariant **value, GError **error) {
    g_autofree char *text = single_text(input, error);
    if (!text)
        return false;
    bool enabled = false;
    switch (key->kind) {
    case KIND_CHOICE:
        return parse_choice(key, text, value, error);
    case KIND_SWITCH:
        if (!parse_switch(text, &enabled, error))
            return false;
        *value = g_variant_new_boolean(enabled);
        return true;
    case KIND_DESTINATION:
    case KIND_TEXT:
        if (key->kind == KIND_DESTINATION && !check_path(text, error))
            return false;
        *value = g_variant_new_string(text);
        return true;
    default:
        return parse_amount(key, text, value, error);
    }
}

bool mount_options_parse(const char *text, MountOptions *options, GError **error) {
    /* Docker's, for SELinux labels and macOS file sharing. */
    static const char *const ignored[] = {"",       "z",         "nocopy", "consistent",
                                          "cached", "delegated", NULL};
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    bool writable = false;
    *options = (MountOptions){0};
    for (char **each = words; *each; each++) {
        g_autofree char *word = g_strstrip(key_normalize(*each));
        bool *option = g_str_equal(word, "ro")       ? &options->read_only
                       : g_str_equal(word, "rw")     ? &writable
                       : g_str_equal(word, "owner")  ? &options->owner
                       : g_str_equal(word, "shared") ? &options->shared
                                                     : NULL;
        if (option)
            *option = true;
        else if (!g_strv_contains(ignored, word))
            return fail(error, ERROR_INVALID_ARGUMENT, "unknown option '%s'", *each) ||
                   hint(error, "The options are ro, rw, owner and shared. For a path that holds "
                               "':', write {source: ..., destination: ...}.");
    }
    if ((writable && options->read_only) || (options->owner && options->shared))
        return fail(error, ERROR_INVALID_ARGUMENT, "the options '%s' contradict each other", text);
    return true;
}

enum { PART_SOURCE, PART_DESTINATION, PART_OPTIONS, PART_COUNT };

static char *joined_text(GVariant *input, GError **error) {
    if (!g_variant_is_of_type(input, G_VARIANT_TYPE_ARRAY))
        return single_text(input, error);
    g_autoptr(GString) joined = g_string_new(NULL);
    FOR_EACH_CHILD (child, input) {
        g_autofree char *text = single_text(child, error);
        if (!text)
            return NULL;
        g_string_append_printf(joined, "%s,", text);
    }
    return g_strdup(joined->str);
}

static bool parts_from_mapping(const Key *key, GVariant *input, char **parts, GError **error) {
    FOR_EACH_CHILD (entry, input) {
        const char *written = NULL;
        g_autoptr(GVariant) wrapped = NULL;
        g_variant_get(entry, "{&s*}", &written, &wrapped);
        g_autoptr(GVariant) value = variant_unwrap(wrapped);
        g_autofree char *name = key_normalize(written);
        bool source =
            g_str_equal(name, "source") || (key->kind == KIND_VOLUMES && g_str_equal(name, "name"));
        int part = source                             ? PART_SOURCE
                   : g_str_equal(name, "destination") ? PART_DESTINATION
                   : g_str_equal(name, "options")     ? PART_OPTIONS
                                                      : -1;
        if (part < 0 || parts[part])
            return fail(error, ERROR_INVALID_ARGUMENT, "%s key '%s' in an entry",
                        part < 0 ? "unknown" : "repeated", written) ||
                   hint(error, "Write source:destination with no space after the colon, or use "
                               "the keys source, destination and options.");
        parts[part] = part == PART_OPTIONS ? joined_text(value, error) : single_text(value, error);
        if (!parts[part])
            return false;
    }
    return true;
}

static bool split_entry(const Key *key, GVariant *input, char **parts, GError **error) {
    if (g_variant_is_of_type(input, G_VARIANT_TYPE("a{s*}")))
        return parts_from_mapping(key, input, parts, error);
    if (g_variant_is_of_type(input, G_VARIANT_TYPE("(ss)")) ||
        g_variant_is_of_type(input, G_VARIANT_TYPE("(sss)"))) {
        for (size_t i = 0; i < g_variant_n_children(input); i++)
            g_variant_get_child(input, i, "s", &parts[i]);
        return true;
    }
    g_autofree char *text = single_text(input, error);
    if (!text)
        return false;
    g_auto(GStrv) split = g_strsplit(text, ":", PART_COUNT);
    for (size_t i = 0; split[i]; i++)
        parts[i] = g_strdup(g_strstrip(split[i]));
    return true;
}

static bool entry_from_parts(const Key *key, char **parts, GVariant **value, GError **error) {
    const char *source = parts[PART_SOURCE] ? parts[PART_SOURCE] : "";
    const char *destination = parts[PART_DESTINATION] ? parts[PART_DESTINATION] : "";
    const char *written_options = parts[PART_OPTIONS] ? parts[PART_OPTIONS] : "";
    if (!*source || !*destination)
        return fail(error, ERROR_INVALID_ARGUMENT, "'%s%s' needs both a source and a destination",
                    source, destination) ||
               hint(error, "Write it as %s.", key->placeholder);
    if (g_str_equal(destination, "ro") || g_str_equal(destination, "rw"))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "'%s:%s' has an option where its destination "
                    "belongs",
                    source, destination) ||
               hint(error, "Write it as %s.", key->placeholder);
    if (!(key->kind == KIND_VOLUMES ? name_check("volume", source, error)
                                    : check_path(source, error)) ||
        !check_path(destination, error))
        return false;
    if (key->kind == KIND_COPIES) {
        if (*written_options)
            return fail(error, ERROR_INVALID_ARGUMENT, "a copy takes no options, but has '%s'",
                        written_options);
        *value = g_variant_new("(ss)", source, destination);
        return true;
    }
    MountOptions options;
    if (!mount_options_parse(written_options, &options, error))
        return false;
    g_autofree char *normal = g_strconcat(options.read_only ? "ro" : "rw",
                                          options.owner    ? ",owner"
                                          : options.shared ? ",shared"
                                                           : "",
                                          NULL);
    *value = g_variant_new("(sss)", source, destination, normal);
    return true;
}

static bool parse_entry(const Key *key, GVariant *input, GVariant **value, GError **error) {
    char *parts[PART_COUNT] = {NULL};
    bool parsed =
        split_entry(key, input, parts, error) && entry_from_parts(key, parts, value, error);
    for (size_t i = 0; i < PART_COUNT; i++)
        g_free(parts[i]);
    return parsed;
}

static bool parse_variable(GVariant *input, GVariant **value, GError **error) {
    g_autofree char *name = NULL;
    g_autofree char *text = NULL;
    if (g_variant_is_of_type(input, G_VARIANT_TYPE("{s*}"))) {
        g_autoptr(GVariant) child = NULL;
        g_variant_get(input, "{s*}", &name, &child);
        text = single_text(child, error);
    } else if ((name = single_text(input, error))) {
        char *equals = strchr(name, '=');
        if (!equals)
            return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not NAME=VALUE", name);
        *equals = '\0';
        text = g_strdup(equals + 1);
    }
    if (!text || !variable_name_check(name, error))
        return false;
    *value = g_variant_new("{ss}", name, text);
    return true;
}

static char *normal_pattern(const Key *key, const char *text, GError **error) {
    if (*text == '!' && key != &keys[KEY_PROTECT]) {
        error_set(error, ERROR_INVALID_ARGUMENT, "'%s' starts with '!'", text);
        error_add_hint(error, "To show a hidden file, put it in secrets.show, without the '!'.");
        return NULL;
    }
    return pattern_check(text, error) ? g_strdup(text) : NULL;
}

static char *normal_tool(const char *text, GError **error) {
    g_autofree char *name = g_strdelimit(key_normalize(text), "-", '_');
    if (tool_find(name) || g_str_equal(name, "all") || g_str_equal(name, "none"))
        return g_steal_pointer(&name);
    g_auto(GStrv) names = tool_names();
    error_set(error, ERROR_INVALID_ARGUMENT, "there is no tool '%s'", text);
    error_add_hint(error, "Did you mean '%s'?", text_nearest(name, (const char *const *)names));
    return NULL;
}

static char *normal_text_entry(const Key *key, const char *text, GError **error) {
    KeyKind kind = key->kind;
    if (kind == KIND_PATTERNS)
        return normal_pattern(key, text, error);
    if (kind == KIND_PATHS)
        return (*text || fail(error, ERROR_INVALID_ARGUMENT, "an entry is empty")) &&
                       check_path(text, error)
                   ? g_strdup(text)
                   : NULL;
    if (kind == KIND_NAMES)
        return name_check(key == &keys[KEY_INITIALIZERS] ? "initializer" : "entry", text, error)
                   ? g_strdup(text)
                   : NULL;
    if (kind == KIND_COMMANDS)
        return guard_entry_normalize(text, error);
    if (kind == KIND_TOOLS)
        return normal_tool(text, error);
    if (kind == KIND_WORDS)
        return key_normalize(text);
    if (kind == KIND_VARIABLE_NAMES)
        return variable_name_check(text, error) ? g_strdup(text) : NULL;
    Rule rule;
    Publication publication;
    unsigned port = 0;
    if (kind == KIND_RULES)
        return rule_parse(text, &rule, error) ? g_strdup(rule.text) : NULL;
    if (kind == KIND_PORTS)
        return port_parse(text, &port, error) ? g_strdup_printf("%u", port) : NULL;
    if (g_ascii_strcasecmp(text, PUBLISH_AUTO) == 0)
        return g_strdup(PUBLISH_AUTO);
    return publication_parse(text, &publication, error) ? publication_format(&publication) : NULL;
}

static bool parse_text_entry(const Key *key, GVariant *input, GVariant **value, GError **error) {
    g_autofree char *text = single_text(input, error);
    char *normal = text ? normal_text_entry(key, g_strstrip(text), error) : NULL;
    *value = normal ? g_variant_new_take_string(normal) : NULL;
    return *value != NULL;
}

static bool parse_step(GVariant *input, GVariant **value, GError **error) {
    static const char *const names[] = {"name", "install", "ready", "timeout", NULL};
    g_auto(GStrv) fields = fields_read(input, names, ARGV("ready"), error);
    double seconds = 0;
    if (!fields || !name_check("initializer", fields[0], error) ||
        !parse_seconds(fields[3], &seconds, error))
        return false;
    if (strlen(fields[1]) > TEXT_MAX || strlen(fields[2]) > TEXT_MAX || seconds > G_MAXINT)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the initializer %s is too long", fields[0]);
    *value = fields_to_variant(names, fields);
    return true;
}

bool value_parse(const Key *key, GVariant *input, GVariant **value, GError **error) {
    g_autoptr(GVariant) plain = variant_unwrap(input);
    switch (key->kind) {
    case KIND_COPIES:
    case KIND_MOUNTS:
    case KIND_VOLUMES:
        return parse_entry(key, plain, value, error);
    case KIND_ENV:
        return parse_variable(plain, value, error);
    case KIND_STEPS:
        return parse_step(plain, value, error);
    case KIND_GIT_KEYS:
        return git_key_parse(plain, value, error);
    case KIND_CREDENTIALS:
        return credential_parse(plain, value, error);
    default:
        return (key_is_list(key) ? parse_text_entry : parse_single)(key, plain, value, error);
    }
}
