#include <glib/gstdio.h>

#include "client/project/near-miss.h"
#include "client/project/slips.h"
#include "common/plan/plan-network.h"
#include "common/spec/guard.h"
#include "tests/unit/helpers.h"

static void assert_each_refused(const char *key, const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        g_autofree char *yaml = g_strconcat(key, ": ", cases[i][0], NULL);
        assert_refused(yaml, cases[i][1]);
    }
}

static guint count_warnings(const char *yaml) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(YamlNode) root = yaml_parse("/srv/shop/file", yaml, strlen(yaml), &error);
    g_assert_no_error(error);
    g_autoptr(Spec) spec = project_file_parse("/srv/shop/file", root, warnings, NULL, &error);
    g_assert_no_error(error);
    return warnings->len;
}

static void test_an_empty_list_gives_nothing(void) {
    static const char *const forms[] = {"",  "\n#  - a", "[]",          "''",
                                        "~", "['']",     "\n  - # a\n", "{}"};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *yaml = g_strdup_printf(
            "network.allow: %s\ntools: %s\nsandbox.toolchains: %s", forms[i], forms[i], forms[i]);
        g_autoptr(Spec) spec = spec_of(yaml);
        g_assert_cmpstr(network_mode_of(spec), ==, "allowlist");
        g_assert_cmpstr(spec_text(spec, KEY_TOOLS), ==, "none");
        g_assert_cmpstr(spec_text(spec, KEY_TOOLCHAINS), ==, "none");
    }
    g_autoptr(Spec) open = spec_of("network: {allow: , mode: internet}");
    g_assert_cmpstr(network_mode_of(open), ==, "internet");
}

static void test_an_entrys_empty_list_replaces_the_files(void) {
    const char *yaml = "network: {allow: [a.test], deny: [b.test]}\n"
                       "sandboxes: [{name: one, network: {allow: , deny: }}]";
    g_autoptr(GPtrArray) entries = stack_entries_new();
    g_autoptr(YamlNode) root = yaml_parse("file", yaml, strlen(yaml), NULL);
    g_autoptr(Spec) top = project_file_parse("file", root, NULL, entries, NULL);
    assert_variant_is(spec_to_variant(((StackEntry *)entries->pdata[0])->spec),
                      "{'network.mode': <'allowlist'>, 'network.deny': <['b.test']>}");
}

static void test_missing_values(void) {
    assert_refused("network:\n  mode: # none\n", "file:2: network.mode: it has no value");
    assert_refused("sandbox: {filesystem: ''}", "it has no value");
    assert_refused("guard: {mode: [], deny: [rm]}", "it has no value");
    assert_refused("sandboxes: [{name: a, internet: }]", "neither true nor false");
    assert_refused("mounts:\n- source: a\n  destination: b\n  options:\n", "options has no value");
    assert_refused("mounts: ['a:b:']", "Add ro or rw");
    assert_refused("volumes: ['a:b,ro']", "Put a ':' before it");
}

static void test_patterns(void) {
    static const char *const cases[][2] = {
        {"'*.pem, *.key'", "several patterns"},
        {"a.pem;b.pem", "several patterns"},
        {"\n  a.pem\n  b.pem", "several patterns"},
        {"keys/ certs/", "several patterns"},
        {"|\n  a\n  b\n", "several lines"},
        {"[ok, ['*.{pem,key}']]", "braces"},
        {"[‘a.pem’]", "curly quote"},
        {"[\"'a.pem'\"]", "a quote as part"},
        {"\n  -a.pem", "starts with '-'"},
        {"\n  – a.pem", "typographic dash"},
        {"\n  - ok\n  - a\n    - b", "file:3: secrets."},
        {"keys\\a.pem", "backslash"},
        {"'.*\\.pem'", "backslash"},
        {"\"keys\\a.pem\"", "control character"},
        {"a.pem\u00a0", "no-break space"},
        {"\u200ba.pem", "invisible"},
        {"keys /a", "space at the edge"},
        {"'a # old'", "comment"},
        {"~/a.pem", "not expanded"},
        {"$PWD/a.pem", "not expanded"},
        {"^a.pem$", "regular expression"},
        {"'[a.pem]'", "one letter"},
        {"app/[id]/key", "one letter"},
        {"'*.[ch'", "not closed"},
        {"keys/**.pem", "between slashes"},
        {"C:/keys", "drive"},
        {"/home/somebody/shop/a.pem", "absolute path"},
        {"/etc/passwd", "write ./etc/passwd"},
        {"/app/a.pem\nsandbox: {mount-at: /app/}", "Write /a.pem."},
        {"/data/a.pem\nmounts: ['x:/data']", "Write /a.pem."},
    };
    assert_each_refused("secrets.hide", cases, G_N_ELEMENTS(cases));
    assert_each_refused("secrets.show", cases, G_N_ELEMENTS(cases));
    assert_each_refused("secrets.protect", cases, G_N_ELEMENTS(cases));
    assert_refused("secrets.protect: '! .vscode'", "space at the edge");

    g_autoptr(GError) error = NULL;
    g_assert_false(slips_check(KEY_HIDE, "/work-x/shop/a.pem", "/work-x/shop", NULL, &error));
    assert_error_says(error, "Write /a.pem.");
}

static void test_what_is_meant_passes(void) {
    g_assert_cmpuint(
        count_warnings("secrets.hide: ['*.pem', /config/production/, /tmp/, ./etc/passwd, "
                       "'**/keys/**', '*.[ch]', '[._]env', 'a\\,b', 'My\\ Keys/', '\\-x', "
                       "'app/\\[id\\]', '$id.tsx', '~$*', clé, \"bob's\"]\n"
                       "secrets.protect: '!.vscode'\n"
                       "network.deny: ['*', .a.test, bücher.test, '[::1]:80', '@github']\n"
                       "guard.deny: [rm -rf /, 'git push *', \"cut -d','\", git checkout -]\n"
                       "mounts: ['a:my dir', 'a:b:ro,owner']"),
        ==, 0);
}

static void test_two_meanings_get_a_warning(void) {
    g_assert_cmpuint(count_warnings("secrets.hide: id_rsa id_ed25519"), ==, 1);
    g_assert_cmpuint(count_warnings("guard.deny: ['git push:*']"), ==, 1);
    g_assert_cmpuint(count_warnings("env:\n  A: b\n  network: none"), ==, 1);
}

static void test_denials(void) {
    static const char *const rules[][2] = {
        {"[“a.test”]", "curly quote"},      {"a.test, b.test", "several rules"},
        {"\n  -a.test", "starts with '-'"}, {"\n  - a.test\n    - b.test", "indented too far"},
        {"a.test…", "no host's name"},      {"all", "\"*\""},
    };
    static const char *const commands[][2] = {
        {"rm, git push", "several commands"},
        {"git {push,reset}", "several commands"},
        {"[“git push”]", "curly quote"},
        {"\n  -rm", "starts with '-'"},
        {"\n  - rm\n    - curl", "indented too far"},
        {"rm –rf", "typographic dash"},
        {"git\u00a0push", "no-break space"},
        {"^rm", "only wildcard"},
        {"'rm:*'", "only wildcard"},
        {"/bin/rm", "Leave out the folder"},
    };
    assert_each_refused("network.deny", rules, G_N_ELEMENTS(rules));
    assert_each_refused("guard.deny", commands, G_N_ELEMENTS(commands));

    g_autoptr(Spec) spec = spec_of("guard: {mode: on, allow: [git], deny: ['git push *']}");
    g_autofree char *reason = NULL;
    g_assert_cmpint(guard_check(spec, "git pushed", &reason), ==, GUARD_RUN);
    g_assert_cmpint(guard_check(spec, "git push", &reason), ==, GUARD_DENY);
}

static void test_flags(void) {
    g_autoptr(Spec) spec = spec_new();
    g_assert_false(slips_set_flag(spec, KEY_ALLOW, "", NULL));
    g_assert_false(slips_set_flag(spec, KEY_HIDE, "a,b", NULL));
    g_assert_false(slips_set_flag(spec, KEY_HIDE, "\xff", NULL));
    g_assert_true(slips_set_flag(spec, KEY_SETUP, "", NULL));
    g_assert_true(slips_set_flag(spec, KEY_HIDE, "a", NULL));
    assert_variant_is(spec_to_variant(spec), "{'secrets.hide': <['a']>}");
}

static void test_a_stored_spec_is_taken_literally(void) {
    const char *text =
        "{'secrets.hide': <['a, b', '-a', '/home/a/b']>, 'guard.deny': <['rm, ls']>}";
    g_autoptr(GVariant) stored = g_variant_ref_sink(g_variant_new_parsed(text));
    g_autoptr(Spec) spec = spec_from_variant(stored, NULL);
    assert_variant_is(spec_to_variant(spec), text);
}

static bool is_near_miss(const char *name, bool is_personal) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *real =
        g_build_filename(folder, is_personal ? "config.yaml" : PROJECT_FILE, NULL);
    g_assert_true(g_file_set_contents(path, "", 0, NULL));
    g_autofree char *found =
        is_personal ? near_miss_of_personal_file(real) : near_miss_of_project_file(folder, real);
    g_assert_true(g_remove(path) == 0 && g_remove(folder) == 0);
    return g_strcmp0(found, path) == 0;
}

static void test_near_misses(void) {
    static const char *const close[] = {
        ".cordon.yml",  "cordon.yaml",  ".Cordon.yaml", ".cordon.YAML",     ".cordon.yaml ",
        ".corden.yaml", ".cordno.yaml", ".cordon.json", ".cordon.yaml.txt", ".klangk_sandbox.yaml"};
    static const char *const other[] = {PROJECT_FILE,       "gordon.yaml", "cordon.c",   "cordon",
                                        ".cordon.yaml.bak", "config.yml",  ".carbon.yml"};
    for (size_t i = 0; i < G_N_ELEMENTS(close); i++)
        g_assert_true(is_near_miss(close[i], false));
    for (size_t i = 0; i < G_N_ELEMENTS(other); i++)
        g_assert_false(is_near_miss(other[i], false));
    g_assert_true(is_near_miss("config.yml", true));
    g_assert_true(is_near_miss(".cordon.yaml", true));
    g_assert_false(is_near_miss("config.yaml", true));
    g_assert_false(is_near_miss("toolchains.yaml", true));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/slips/empty-list", test_an_empty_list_gives_nothing);
    g_test_add_func("/slips/empty-list-in-a-stack", test_an_entrys_empty_list_replaces_the_files);
    g_test_add_func("/slips/missing-values", test_missing_values);
    g_test_add_func("/slips/patterns", test_patterns);
    g_test_add_func("/slips/meant", test_what_is_meant_passes);
    g_test_add_func("/slips/two-meanings", test_two_meanings_get_a_warning);
    g_test_add_func("/slips/denials", test_denials);
    g_test_add_func("/slips/flags", test_flags);
    g_test_add_func("/slips/stored", test_a_stored_spec_is_taken_literally);
    g_test_add_func("/slips/near-misses", test_near_misses);
    return g_test_run();
}
