#include <glib/gstdio.h>

#include "common/base/file.h"
#include "common/base/quantity.h"
#include "common/plan/policy.h"
#include "tests/unit/helpers.h"

static Policy *policy_of(const char *yaml, GError **error) {
    g_autoptr(YamlNode) root = yaml_parse("file", yaml, strlen(yaml), error);
    return policy_from_yaml("file", root, error);
}

static void test_defaults(void) {
    g_autoptr(Policy) missing = policy_load("/no/such/file", NULL);
    g_autoptr(Policy) empty = policy_of("ceilings:\n  user:\nallowed-mount-roots:\n", NULL);
    g_assert_true(missing->require_limits && empty->require_limits);
    g_assert_false(missing->allow_sudo);
    g_assert_cmpstrv(empty->mount_roots, missing->mount_roots);
    g_assert_cmpstr(empty->mount_roots[0], ==, "~");
}

/* The defaults would lift the administrator's limits. */
static void test_a_broken_link_is_no_missing_file(void) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *link = g_build_filename(folder, "link", NULL);
    g_autofree char *below = g_build_filename(link, "cordond.yaml", NULL);
    g_assert_no_errno(symlink("not-mounted-yet", link));
    for (const char *const *path = (const char *[]){link, below, NULL}; *path; path++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Policy) policy = policy_load(*path, &error);
        assert_error_says(error, "/link is a link that leads nowhere");
    }
    g_unlink(link);
    g_rmdir(folder);
}

static void test_a_misnamed_file_is_no_missing_file(void) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *misnamed = g_build_filename(folder, "cordond.yml", NULL);
    g_autofree char *path = g_build_filename(folder, "cordond.yaml", NULL);
    g_autoptr(GError) error = NULL;
    g_assert_true(g_file_set_contents(misnamed, "allowed-mount-roots: [/srv]", -1, NULL));
    g_autoptr(Policy) policy = policy_load(path, &error);
    assert_error_says(error, "cordond.yml\n");
    g_unlink(misnamed);
    g_rmdir(folder);
}

static void test_the_proxys_login_as_notepad_saves_it(void) {
    static const char saved[] = "\xEF\xBB\xBFstaff:word\r\n";
    auto_fd file = file_in_memory(saved, strlen(saved));
    g_autofree char *yaml = g_strdup_printf(
        "network: {proxy: {url: 'http://a.test', credentials-file: /proc/self/fd/%d}}", file);
    g_autoptr(Policy) policy = policy_of(yaml, NULL);
    g_assert_cmpstr(policy->network.proxy_login, ==, "staff:word");
}

static void test_every_key(void) {
    g_autoptr(Policy) policy =
        policy_of("Allowed_Mount_Roots: [~, /data]\r\nrequire-limits: off\r\nallow-sudo: yes\r\n"
                  "default-image: box\r\nallowed-images: box\r\nceilings:\r\n"
                  "  workspace: {cpus: 1.5, memory: 1G, tasks: 100}\r\n"
                  "  user: {cpus: 4, memory: 8G, tasks: '900', workspaces: 3}\r\n",
                  NULL);
    assert_variant_is(g_variant_new("(^as^assbb)", policy->mount_roots, policy->allowed_images,
                                    policy->default_image, policy->require_limits,
                                    policy->allow_sudo),
                      "(['~', '/data'], ['box'], 'box', false, true)");
    const Limits *each = &policy->workspace_ceiling;
    const Limits *all = &policy->user_ceiling;
    g_assert_true(each->cpus == 1.5 && each->memory == GIB && each->tasks == 100);
    g_assert_true(all->cpus == 4 && all->memory == 8 * GIB && all->tasks == 900);
    g_assert_cmpuint(policy->user_workspaces, ==, 3);
}

static void test_mistakes(void) {
    static const char *const cases[][2] = {
        {"require-limit: false", "Did you mean 'require-limits'?"},
        {"allowed-mount-roots: [data]", "file:1: allowed-mount-roots: 'data' starts with neither"},
        {"network: {proxy: {no-proxy: [a.test]}}", "file: network.proxy.no-proxy needs network."},
        {"allowed-images: {a: b}", "expected a list"},
        {"\nceilings: {user: {memory: plenty}}", "file:2: ceilings.user.memory: 'plenty'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(policy_of(cases[i][0], &error));
        assert_error_says(error, cases[i][1]);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/policy/defaults", test_defaults);
    g_test_add_func("/policy/broken-link", test_a_broken_link_is_no_missing_file);
    g_test_add_func("/policy/misnamed", test_a_misnamed_file_is_no_missing_file);
    g_test_add_func("/policy/proxy-login", test_the_proxys_login_as_notepad_saves_it);
    g_test_add_func("/policy/keys", test_every_key);
    g_test_add_func("/policy/mistakes", test_mistakes);
    return g_test_run();
}
