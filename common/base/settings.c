#include "common/base/settings.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/text.h"

typedef struct {
    const char *const *known_keys;
    SettingFunc func;
    void *data;
    GHashTable *seen;
    unsigned line;
} Walk;

char *key_normalize(const char *key) {
    return g_strdelimit(g_ascii_strdown(key, -1), "_", '-');
}

static bool is_section(const Walk *walk, const char *name) {
    size_t length = strlen(name);
    for (const char *const *key = walk->known_keys; *key; key++)
        if (g_str_has_prefix(*key, name) && (*key)[length] == '.')
            return true;
    return false;
}

static bool fail_unknown(const Walk *walk, const char *key, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *const *known = walk->known_keys; *known; known++) {
        g_autofree char *section = g_strndup(*known, strcspn(*known, "."));
        g_strv_builder_add_many(builder, *known, section, NULL);
    }
    g_auto(GStrv) candidates = g_strv_builder_end(builder);
    return fail(error, ERROR_INVALID_ARGUMENT, "unknown key '%s'", key) ||
           hint(error, "Did you mean '%s'?", text_nearest(key, (const char *const *)candidates));
}

static bool walk_section(Walk *walk, const char *section, const YamlNode *node, GError **error) {
    if (node->kind == NODE_NULL || (node->kind == NODE_SEQUENCE && node->children->len == 0))
        return true;
    if (node->kind != NODE_MAPPING)
        return fail(error, ERROR_INVALID_ARGUMENT, "%s must hold 'key: value' lines",
                    section ? section : "the file") ||
               (node->text && strstr(node->text, "\u00A0") &&
                hint(error, "It holds a no-break space, perhaps from pasting."));
    for (guint i = 0; i < node->children->len; i += 2) {
        const YamlNode *name = node->children->pdata[i];
        const YamlNode *value = node->children->pdata[i + 1];
        g_autofree char *part = key_normalize(name->text);
        g_autofree char *key = section ? g_strconcat(section, ".", part, NULL) : g_strdup(part);
        g_autofree char *mode = g_strconcat(key, ".mode", NULL);
        walk->line = name->line;
        if (g_str_has_prefix(part, "x-"))
            continue;
        if (value->kind == NODE_SCALAR && g_strv_contains(walk->known_keys, mode)) {
            g_free(key);
            key = g_steal_pointer(&mode);
        }
        if (is_section(walk, key)) {
            if (!walk_section(walk, key, value, error))
                return false;
        } else if (!g_strv_contains(walk->known_keys, key)) {
            return fail_unknown(walk, key, error);
        } else if (!g_hash_table_add(walk->seen, g_strdup(key))) {
            return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is given twice", key) ||
                   hint(error, "Keep one, or join the two.");
        } else if (!walk->func(key, value, &walk->line, walk->data, error)) {
            return false;
        }
    }
    return true;
}

bool settings_walk(const char *path, const YamlNode *root, const char *const *known_keys,
                   SettingFunc func, void *data, GError **error) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Walk walk = {known_keys, func, data, seen, root->line};
    return walk_section(&walk, NULL, root, error) || context(error, "%s:%u", path, walk.line);
}
