#include "client/project/toolchain-rules.h"

#include <glob.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/settings.h"
#include "common/spec/pattern.h"

static const char *const field_names[] = {"provides", "at", "has", "programs", "open", "env", NULL};

static GStrv *field_of(ToolchainRule *rule, const char *name) {
    GStrv *fields[] = {&rule->provides, &rule->at,   &rule->has,
                       &rule->programs, &rule->open, &rule->env};
    size_t index = 0;
    while (!g_str_equal(field_names[index], name))
        index++;
    return fields[index];
}

static void rule_free(void *data) {
    ToolchainRule *rule = data;
    for (const char *const *name = field_names; *name; name++)
        g_strfreev(*field_of(rule, *name));
    g_free(rule->name);
    g_free(rule);
}

static bool on_field(const char *key, const YamlNode *node, unsigned *line, void *rule,
                     GError **error) {
    GStrv *list = field_of(rule, key);
    if (node->kind != NODE_NULL && !yaml_read_list(node, list, error))
        return context(error, "%s", key);
    for (char **entry = *list; *entry; entry++) {
        if (g_str_equal(key, "at") && !pattern_check(*entry, error))
            return false;
        if (g_str_equal(key, "env") && !strchr(*entry, '='))
            return fail(error, ERROR_INVALID_ARGUMENT, "env: '%s' is not NAME=PATH", *entry);
    }
    return true;
}

static bool load_file(GPtrArray *rules, const char *path, GError **error) {
    g_autoptr(YamlNode) root = yaml_load(path, error);
    if (!root)
        return false;
    if (root->kind != NODE_MAPPING && root->kind != NODE_NULL)
        return fail(error, ERROR_INVALID_ARGUMENT, "%s must hold 'name: rule' lines", path);
    for (guint i = 0; i < root->children->len; i += 2) {
        const YamlNode *name = root->children->pdata[i];
        ToolchainRule *rule = g_new(ToolchainRule, 1);
        rule->name = key_normalize(name->text);
        for (const char *const *field = field_names; *field; field++)
            *field_of(rule, *field) = g_new0(char *, 1);
        g_ptr_array_add(rules, rule);
        if (!settings_walk(path, root->children->pdata[i + 1], field_names, on_field, rule, error))
            return false;
        if (!rule->at[0] && !rule->has[0] && !rule->programs[0])
            return fail(error, ERROR_INVALID_ARGUMENT, "%s:%u: a rule needs at, has or programs",
                        path, name->line);
    }
    return true;
}

GPtrArray *toolchain_rules_load(const char *home, GError **error) {
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func(rule_free);
    g_autofree char *own = g_build_filename(home, USER_CONFIG_DIR, "toolchains.yaml", NULL);
    return (access(own, F_OK) < 0 || load_file(rules, own, error)) &&
                   load_file(rules, own_path(DATA_DIR "/toolchains.yaml"), error)
               ? g_steal_pointer(&rules)
               : NULL;
}

/* Only the rule's part may have wildcards. */
static bool has_file(const char *folder, const char *wanted) {
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (const char *at = folder; *at; at++)
        g_string_append_printf(escaped, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
    g_string_append_printf(escaped, "/%s", wanted);
    glob_t found;
    bool exists = glob(escaped->str, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return exists;
}

static bool applies(const ToolchainRule *rule, const char *folder) {
    bool matches = !rule->at[0] && rule->has[0];
    for (char **text = rule->at; *text && !matches; text++) {
        g_autoptr(Pattern) pattern = pattern_new(*text, "");
        matches = pattern_matches(pattern, folder + 1, true);
    }
    for (char **wanted = rule->has; *wanted && matches; wanted++)
        matches = has_file(folder, *wanted);
    return matches;
}

const ToolchainRule *toolchain_rule_for(const GPtrArray *rules, const char *folder) {
    FOR_EACH (ToolchainRule, rule, rules)
        if (applies(rule, folder))
            return rule;
    return NULL;
}
