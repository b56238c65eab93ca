#include "common/spec/net-lists.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/spec/net-rule.h"

enum { LIST_RULES_MAX = 1024 };

GHashTable *lists_load(const char *const *folders, GError **error) {
    g_autoptr(GHashTable) lists = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (; *folders; folders++) {
        g_autoptr(GDir) folder = g_dir_open(*folders, 0, NULL);
        for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
            g_autofree char *path = g_build_filename(*folders, name, NULL);
            g_autofree char *key = g_strconcat("@", name, NULL);
            char *text = NULL;
            if (!name_check("list", name, NULL) || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
                continue;
            if (!g_file_get_contents(path, &text, NULL, error))
                return NULL;
            g_hash_table_insert(lists, g_ascii_strdown(key, -1), text);
        }
    }
    return g_steal_pointer(&lists);
}

static bool add_lines(const char *name, const char *text, GStrvBuilder *rules, GError **error) {
    static const char mark[] = "\xEF\xBB\xBF";
    g_auto(GStrv) lines =
        g_strsplit(text + (g_str_has_prefix(text, mark) ? strlen(mark) : 0), "\n", -1);
    for (size_t i = 0, count = 0; lines[i]; i++) {
        Rule rule;
        lines[i][strcspn(lines[i], "#")] = '\0';
        if (!*g_strstrip(lines[i]))
            continue;
        if (!rule_parse(lines[i], &rule, error))
            return context(error, "line %zu of the list %s", i + 1, name);
        if (rule.kind == RULE_LIST || ++count > LIST_RULES_MAX)
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "line %zu of the list %s: a list holds up to %d rules, and no other list",
                        i + 1, name, LIST_RULES_MAX);
        g_strv_builder_add(rules, rule.text);
    }
    return true;
}

bool lists_expand(GHashTable *lists, const char *rule, bool must_exist, GStrvBuilder *rules,
                  GError **error) {
    const char *text = lists ? g_hash_table_lookup(lists, rule) : NULL;
    if (text)
        return add_lines(rule, text, rules, error);
    if (*rule == '@' && must_exist)
        return fail(error, ERROR_NOT_FOUND, "there is no list %s", rule) ||
               hint(error, "Lists are files in ~/" USER_CONFIG_DIR "/lists, " SYSTEM_LISTS_DIR
                           " and " SHIPPED_LISTS_DIR ".");
    g_strv_builder_add(rules, rule);
    return true;
}
