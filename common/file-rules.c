#include "common/file-rules.h"

#include <string.h>

#include "common/file-list.h"
#include "common/path.h"
#include "common/spec-keys.h"

static void add(GPtrArray *list, const char *const *texts, const char *setting, bool negate) {
    for (; *texts; texts++) {
        Pattern *pattern = pattern_new(*texts, setting);
        pattern->negated |= negate;
        g_ptr_array_add(list, pattern);
    }
}

FileRules *file_rules_new(const char *const *hide, const char *const *show,
                          const char *const *protect, const char *const *roots) {
    FileRules *rules = g_new(FileRules, 1);
    *rules = (FileRules){g_ptr_array_new_with_free_func((GDestroyNotify)pattern_free),
                         g_ptr_array_new_with_free_func((GDestroyNotify)pattern_free),
                         g_ptr_array_new_with_free_func((GDestroyNotify)pattern_free),
                         g_strdupv((char **)roots)};
    GPtrArray *lists[] = {rules->hiding, rules->protecting, rules->flagging};
    for (const FileListEntry *entry = file_list; entry->pattern; entry++)
        g_ptr_array_add(lists[entry->kind], pattern_new(entry->pattern, ""));
    add(rules->hiding, hide, keys[KEY_HIDE].name, false);
    add(rules->hiding, show, keys[KEY_SHOW].name, true);
    add(rules->protecting, protect, keys[KEY_PROTECT].name, false);
    return rules;
}

void file_rules_free(FileRules *rules) {
    g_ptr_array_unref(rules->hiding);
    g_ptr_array_unref(rules->protecting);
    g_ptr_array_unref(rules->flagging);
    g_strfreev(rules->roots);
    g_free(rules);
}

bool file_rules_may_name(const FileRules *rules, const char *name) {
    const GPtrArray *lists[] = {rules->hiding, rules->protecting};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        FOR_EACH (Pattern, pattern, lists[i])
            if (pattern_may_name(pattern, name) ||
                (pattern->has_folders &&
                 g_strv_contains((const char *const *)pattern->parts, name)))
                return true;
    return false;
}

static bool applies(const FileRules *rules, const Pattern *pattern, const char *path,
                    bool is_folder) {
    if (!pattern_is_anchored(pattern))
        return pattern_matches(pattern, path + 1, is_folder);
    for (char **root = rules->roots; *root; root++) {
        const char *relative = path_below(path, *root);
        if (relative && *relative && pattern_matches(pattern, relative, is_folder))
            return true;
    }
    return false;
}

const Pattern *file_rules_match(const FileRules *rules, const GPtrArray *list, const char *path,
                                bool is_folder) {
    for (guint i = list->len; i-- > 0;)
        if (applies(rules, list->pdata[i], path, is_folder))
            return list->pdata[i];
    return NULL;
}

const Pattern *file_rules_find(const FileRules *rules, const GPtrArray *list, const char *path,
                               bool is_folder) {
    if (!path_is_below_any(path, rules->roots))
        return NULL;
    const Pattern *pattern = file_rules_match(rules, list, path, is_folder);
    if (pattern)
        return pattern->negated ? NULL : pattern;
    g_autofree char *parent = g_path_get_dirname(path);
    return file_rules_find(rules, list, parent, true);
}

bool file_rules_lift_within(const FileRules *rules, const GPtrArray *list, const char *folder) {
    FOR_EACH (Pattern, pattern, list) {
        if (!pattern->negated || !pattern_is_anchored(pattern))
            continue;
        g_autofree char *named = g_strjoinv("/", pattern->parts);
        for (char **root = rules->roots; *root; root++) {
            const char *relative = path_below(folder, *root);
            if (relative && path_is_within(named, relative))
                return true;
        }
    }
    return false;
}

char *file_rules_path_within(const FileRules *rules, const Pattern *pattern, const char *path) {
    for (char **part = pattern->parts; part[1] && !pattern->negated; part++) {
        g_autofree char *rest = g_strjoinv("/", part + 1);
        g_autofree char *named = g_build_filename(path, rest, NULL);
        if (g_str_equal(*part, strrchr(path, '/') + 1) && !strpbrk(rest, "*?[") &&
            applies(rules, pattern, named, true))
            return g_steal_pointer(&named);
    }
    return NULL;
}
