#include "common/spec/spec-entry.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/base/quantity.h"
#include "common/base/settings.h"
#include "common/base/variant.h"
#include "common/spec/value-text.h"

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
        return value_text(input, error);
    g_autoptr(GString) joined = g_string_new(NULL);
    FOR_EACH_CHILD (child, input) {
        g_autofree char *text = value_text(child, error);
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
        parts[part] = part == PART_OPTIONS ? joined_text(value, error) : value_text(value, error);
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
    g_autofree char *text = value_text(input, error);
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
                                    : value_check_path(source, error)) ||
        !value_check_path(destination, error))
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

bool spec_entry_parse(const Key *key, GVariant *input, GVariant **value, GError **error) {
    char *parts[PART_COUNT] = {NULL};
    bool parsed =
        split_entry(key, input, parts, error) && entry_from_parts(key, parts, value, error);
    for (size_t i = 0; i < PART_COUNT; i++)
        g_free(parts[i]);
    return parsed;
}

bool initializer_step_parse(GVariant *input, GVariant **value, GError **error) {
    static const char *const names[] = {"name", "install", "ready", "timeout", NULL};
    g_auto(GStrv) fields = fields_read(input, names, ARGV("ready"), error);
    double seconds = 0;
    if (!fields || !name_check("initializer", fields[0], error) ||
        !parse_seconds(fields[3], &seconds, error))
        return false;
    if (strlen(fields[1]) > VALUE_TEXT_MAX || strlen(fields[2]) > VALUE_TEXT_MAX ||
        seconds > G_MAXINT)
        return fail(error, ERROR_LIMIT_EXCEEDED, "the initializer %s is too long", fields[0]);
    *value = fields_to_variant(names, fields);
    return true;
}

SpecEntry spec_entry(GVariant *entry) {
    const char *parts[] = {"", "", ""};
    for (size_t i = 0; i < MIN(g_variant_n_children(entry), G_N_ELEMENTS(parts)); i++)
        g_variant_get_child(entry, i, "&s", &parts[i]);
    return (SpecEntry){parts[0], parts[1], parts[2]};
}
