#include "common/file-rules.h"

static void test_patterns(void) {
    static const struct {
        const char *pattern, *path;
        bool is_folder, matches;
    } cases[] = {
        {"*.pem", "a/b/c.pem", false, true},  {"*.pem", "c.pem/x", false, false},
        {"/top", "top", false, true},         {"/top", "a/top", false, false},
        {"./top", "a/top", false, false},     {"a/b", "x/a/b", false, false},
        {"keys/", "a/keys", true, true},      {"keys/", "keys", false, false},
        {"a/*", "a/b/c", false, false},       {"a/**", "a/b", true, true},
        {"a/**", "a", true, false},           {"a/**/z", "a/z", false, true},
        {"a/**/z", "a/b/z/c/z", false, true}, {"**/a/b", "a/a/b", false, true},
        {"id_[rd]sa", "id_rsa", false, true}, {"\\!x", "!x", false, true},
        {"a\\*", "ab", false, false},         {"?", "\xf0", false, true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_assert_true(pattern_check(cases[i].pattern, NULL));
        g_autoptr(Pattern) pattern = pattern_new(cases[i].pattern, "");
        if (pattern_matches(pattern, cases[i].path, cases[i].is_folder) != cases[i].matches)
            g_error("%s against %s", cases[i].pattern, cases[i].path);
    }
    static const char *const useless[] = {"", "!", "/", ".", "./", "../x", "a/../b", "~/x"};
    for (size_t i = 0; i < G_N_ELEMENTS(useless); i++)
        g_assert_false(pattern_check(useless[i], NULL));
}

static void test_many_double_stars_end(void) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    for (int i = 0; i < 80; i++) {
        g_string_append(text, "**/a/");
        g_string_append(path, "a/a/a/");
    }
    g_autoptr(Pattern) pattern = pattern_new(g_string_append(text, "b/c")->str, "");
    g_assert_false(pattern_matches(pattern, g_string_append(path, "c")->str, false));
}

static void test_which_rule_decides(void) {
    g_autoptr(FileRules) rules = file_rules_new(
        (const char *[]){"/keys/", NULL}, (const char *[]){"keys/public", ".env.ci", NULL},
        (const char *[]){NULL}, (const char *[]){"/p", "/p/.env.d", "/q", NULL});
    static const char *const cases[][2] = {
        {"/p/a/.env", "default: .env*"},
        {"/p/.env.example", NULL},
        {"/p/.env.ci", NULL},
        {"/q/keys/a/b", "secrets.hide: /keys/"},
        {"/q/keys/public", NULL},
        {"/q/a/keys/b", NULL},
        {"/elsewhere/.env", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const Pattern *pattern = file_rules_find(rules, rules->hiding, cases[i][0], false);
        g_autofree char *rule = pattern ? pattern_describe(pattern) : NULL;
        g_assert_cmpstr(rule, ==, cases[i][1]);
    }
    g_assert_nonnull(file_rules_find(rules, rules->flagging, "/p/a/.github/x.yml", false));
    g_assert_null(file_rules_find(rules, rules->flagging, "/p/a/main.c", false));
    g_assert_true(file_rules_lift_within(rules, rules->hiding, "/q/keys"));
    g_assert_false(file_rules_lift_within(rules, rules->hiding, "/q/.kindgi"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/patterns/match", test_patterns);
    g_test_add_func("/patterns/double-stars", test_many_double_stars_end);
    g_test_add_func("/rules/decide", test_which_rule_decides);
    return g_test_run();
}
