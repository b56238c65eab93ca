/* The input is a pattern to hide, one to show, one to protect, and then paths in the project. */
#include "common/base/process.h"
#include "common/spec/file-rules.h"
#include "tests/fuzz/fuzz.h"

#include <fnmatch.h>

/* The definition, without the shortcuts. */
static bool matches_slowly(char **parts, char **names) {
    if (!*parts || !*names)
        return !*parts && !*names;
    if (g_str_equal(*parts, "**"))
        return !parts[1] || matches_slowly(parts + 1, names) || matches_slowly(parts, names + 1);
    return fnmatch(*parts, *names, 0) == 0 && matches_slowly(parts + 1, names + 1);
}

static void check_path(const FileRules *rules, const char *path) {
    enum { NAMES_MAX = 6 };
    const char *relative = path_below(path, "/srv/project");
    g_auto(GStrv) names = g_strsplit(relative, "/", -1);
    FOR_EACH (Pattern, pattern, rules->hiding)
        if (*pattern->setting && g_strv_length(names) <= NAMES_MAX &&
            g_strv_length(pattern->parts) <= 2 * NAMES_MAX)
            g_assert_cmpint(pattern_matches(pattern, relative, true), ==,
                            matches_slowly(pattern->parts, names));
    /* The index loses no pattern. */
    const Pattern *last = NULL;
    FOR_EACH (Pattern, pattern, rules->protecting)
        if (pattern_matches(pattern, pattern_is_anchored(pattern) ? relative : path + 1, false))
            last = pattern;
    g_assert_true(file_rules_match(rules, rules->protecting, path, false) == last);
    /* The scanner looks no closer at a name that no rule may name. */
    if (file_rules_match(rules, rules->hiding, path, false))
        g_assert_true(file_rules_may_name(rules, strrchr(path, '/') + 1));
    const Pattern *found = file_rules_find(rules, rules->protecting, path, false);
    g_assert_true(!found || !found->negated);
    file_rules_lift_within(rules, rules->hiding, path);
    FOR_EACH (Pattern, pattern, rules->protecting)
        g_free(file_rules_path_within(rules, pattern, path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_auto(GStrv) lines = lines_of(data, size);
    if (g_strv_length(lines) < 3 || !pattern_check(lines[0], NULL) ||
        !pattern_check(lines[1], NULL) || !pattern_check(lines[2], NULL))
        return 0;
    g_autoptr(FileRules) rules =
        file_rules_new(ARGV(lines[0]), ARGV(lines[1]), ARGV(lines[2]), ARGV("/srv/project"));
    for (char **line = lines + 3; *line; line++) {
        g_autofree char *path = g_strconcat("/srv/project/", *line, NULL);
        if (path_is_normal(path))
            check_path(rules, path);
    }
    return 0;
}
