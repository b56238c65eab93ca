/* Nothing here sends a packet, so it can name addresses that no test may reach. */
#include "common/plan/net-policy.h"
#include "common/plan/plan-network.h"
#include "common/plan/stack.h"
#include "helpers/gate/grants.h"
#include "tests/unit/helpers.h"

static void test_classes(void) {
    static const char *const classes[][12] = {
        [ADDRESS_PUBLIC] = {"8.8.8.8", "172.32.0.1", "100.128.0.1", "192.0.2.1", "198.51.100.1",
                            "203.0.113.1", "2001:db8::1", "2606:4700::1", "::ffff:8.8.8.8",
                            "64:ff9b::808:808", "168.63.129.17"},
        [ADDRESS_PRIVATE] = {"10.0.0.1", "172.31.255.255", "192.168.1.1", "100.100.100.200",
                             "255.255.255.255", "fd00:ec2::254", "fc00::1", "::ffff:10.0.0.1",
                             "64:ff9b::a00:1", "2002:c0a8:101::1"},
        [ADDRESS_LINK_LOCAL] = {"169.254.169.254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe",
                                "fe80::1", "168.63.129.16"},
        [ADDRESS_NEVER] = {"127.0.0.1", "127.255.0.1", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1",
                           "::127.0.0.1", "224.0.0.1", "ff02::1"},
    };
    for (size_t class = 0; class < G_N_ELEMENTS(classes); class ++) {
        for (const char *const *text = classes[class]; *text; text++) {
            Address address;
            g_assert_true(address_parse(*text, &address));
            if (address_class(&address) != class)
                g_error("%s has the wrong class", *text);
        }
    }
}

static void test_spellings(void) {
    g_autoptr(Spec) spec = spec_of(
        "network:\n  allow: [' Example.COM. ', '*.A.b:0443', 10.1.2.3/8, '[::FFFF:1.2.3.4]:22', "
        "'FD00::1/8', '[fd00::/8]:80', bücher.example, '@GitHub', '*:80']\n"
        "  publish: [3000, '80:81', '[::]:80:81', Auto]\n  host_ports: '5432'");
    assert_variant_is(spec_to_variant(spec),
                      "{'network.allow': <['example.com', '*.a.b:443', '10.0.0.0/8', '1.2.3.4:22', "
                      "'fd00::/8', '[fd00::/8]:80', 'xn--bcher-kva.example', '@github', '*:80']>, "
                      "'network.publish': <['3000:3000', '80:81', '[::]:80:81', 'auto']>, "
                      "'network.host-ports': <['5432']>}");
    static const char *const bad_rules[] = {
        "",      "a b",        "a..b",        "*a.b", "a.*.b", "a:0",  "a:65536", "a:", ":80",
        "1.2.3", "0x7f000001", "10.0.0.0/33", "a/b",  "@",     "@a/b", "-a",      "[]", "."};
    Rule rule;
    for (size_t i = 0; i < G_N_ELEMENTS(bad_rules); i++)
        if (rule_parse(bad_rules[i], &rule, NULL))
            g_error("'%s' was taken for a rule", bad_rules[i]);
    static const char *const bad_ports[] = {"",         "0",       "a",       "1:",    ":1",
                                            "host:1:2", "::1:1:2", "1:2:3:4", "80/udp"};
    Publication publication;
    for (size_t i = 0; i < G_N_ELEMENTS(bad_ports); i++)
        g_assert_false(publication_parse(bad_ports[i], &publication, NULL));
}

static void test_verdicts(void) {
    static const struct {
        const char *network, *name, *address;
        unsigned port;
        const char *expected;
    } cases[] = {
        {"{}", NULL, "8.8.8.8", 443, "+internet"},
        {"{}", "metadata.example", "169.254.169.254", 80, "-local"},
        {"{allow: [metadata.example]}", "metadata.example", "169.254.169.254", 80, "-local"},
        {"{allow: [169.254.169.254]}", NULL, "169.254.169.254", 80, "+allow"},
        {"{allow: [0.0.0.0/0]}", NULL, "127.0.0.1", 80, "-loopback"},
        {"{allow: ['::/0']}", NULL, "10.0.0.1", 80, "-local"},
        {"{allow: [a.example]}", "a.example", "10.0.0.1", 80, "+allow"},
        {"{allow: [.a.example]}", "a.example", "10.0.0.1", 80, "-local"},
        {"{allow: [.a.example]}", "evila.example", NULL, 0, "-unlisted"},
        {"{allow: ['*.a.example']}", "a.example", NULL, 0, "-unlisted"},
        {"{allow: ['*.a.example']}", "x.y.a.example", NULL, 0, "+allow"},
        {"{allow: ['a.example:443']}", "a.example", NULL, 0, "+allow"},
        {"{allow: ['a.example:443']}", "a.example", "8.8.8.8", 80, "-unlisted"},
        {"{allow: [10.0.0.0/9]}", NULL, "10.128.0.0", 80, "-local"},
        {"{allow: []}", NULL, "8.8.8.8", 443, "-unlisted"},
        {"{allow: }", NULL, "8.8.8.8", 443, "-unlisted"},
        {"{allow: [], mode: internet}", NULL, "8.8.8.8", 443, "+internet"},
        {"{mode: internet, allow: []}", NULL, "8.8.8.8", 443, "+internet"},
        {"{deny: ['a.example:25']}", "a.example", NULL, 0, "+internet"},
        {"{deny: ['a.example:25']}", "a.example", "8.8.8.8", 25, "-deny"},
        {"{deny: [8.8.0.0/16]}", NULL, "64:ff9b::808:808", 25, "-deny"},
        {"{allow: [a.example], deny: [8.8.0.0/16]}", "a.example", "8.8.8.8", 25, "-deny"},
    };
    g_autoptr(Policy) site = policy_new_default();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml = g_strconcat("network: ", cases[i].network, NULL);
        g_autoptr(Spec) spec = spec_of(yaml);
        g_autoptr(GVariant) network = network_plan(spec, site, NULL);
        g_autoptr(NetPolicy) policy = net_policy_new(network);
        Address address;
        bool has_address = cases[i].address && address_parse(cases[i].address, &address);
        Verdict verdict = net_policy_check(
            policy, (Destination){cases[i].name, has_address ? &address : NULL, cases[i].port});
        g_autofree char *got =
            g_strdup_printf("%s %c%s", yaml, verdict.allowed ? '+' : '-', verdict.why);
        g_autofree char *wanted = g_strdup_printf("%s %s", yaml, cases[i].expected);
        g_assert_cmpstr(got, ==, wanted);
    }
}

static void test_answered(void) {
    static const char *const cases[][3] = {
        {"https://a.example", "network: {mode: none}", "network.mode is none"},
        {"https://a.example", "sandbox: {backend: kubernetes}", "this back end cannot"},
        {"https://a.example/x", "git: [{host: a.example, secret: g}]", "git has a key"},
        {"https://a.example", "- {secret: t, upstream: 'https://a.example/'}", "same upstream"},
        {"https://localhost:8443", "", "the workspace's own"},
        {"https://[::1]", "", "the workspace's own"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml = g_strdup_printf("credentials:\n- {secret: s, upstream: '%s'}\n%s",
                                                cases[i][0], cases[i][1]);
        g_autoptr(Spec) spec = spec_of(yaml);
        g_autoptr(GError) error = NULL;
        g_assert_null(network_plan(spec, &(Policy){0}, &error));
        assert_error_says(error, cases[i][2]);
    }
}

static void test_credentials(void) {
    g_autoptr(Spec) spec =
        spec_of("credentials:\n- {secret: s, upstream: 'https://API.example:443/v1/', URL_ENV: U}");
    assert_variant_is(spec_to_variant(spec),
                      "{'credentials': <[{'secret': 's', 'upstream': 'https://api.example/v1', "
                      "'header': 'Authorization: Bearer', 'url-env': 'U', 'key-env': ''}]>}");
    static const char *const cases[][2] = {
        {"{secret: s, url-env: U}", "needs upstream"},
        {"{secret: s, url-env: U, upstream: 'http://a.example'}", "https URL"},
        {"{secret: s, url-env: U, upstream: 'https://a.example@b.example'}", "https URL"},
        {"{secret: s, url-env: U, upstream: 'https://a.example', header: \"a: b\\r\\nc\"}",
         "not a header"},
        {"{secret: s, url-env: U, upstream: 'https://a.example', keyenv: K}",
         "Did you mean 'key-env'?"},
        {"text", "is a mapping"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *yaml = g_strdup_printf("credentials: [%s]", cases[i][0]);
        g_autoptr(GError) error = NULL;
        g_assert_null(try_bytes(yaml, strlen(yaml), &error));
        assert_error_says(error, cases[i][1]);
    }
}

/* A connection to such a name would go to that member, or to nowhere. */
static void test_no_placeholder_is_the_address_of_a_stacks_member(void) {
    enum { NAMES = 2000 };
    for (int i = 0; i < NAMES; i++) {
        g_autofree char *name = g_strdup_printf("host%d.test", i);
        Address given = grant_placeholder(name);
        g_assert_true(grant_is_placeholder(&given));
    }
    for (int i = 0; i < NAMES; i++) {
        g_autofree char *name = g_strdup_printf("stack-entry%d", i);
        g_autofree char *text = stack_address_of(name);
        Address member;
        g_assert_true(address_parse(text, &member));
        g_assert_false(grant_is_placeholder(&member));
    }
}

/* The rules of a list with these bytes, or why it is refused. */
static char *read_list(const char *bytes, size_t size) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "ours", NULL);
    g_assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
    g_autoptr(GHashTable) lists = lists_load((const char *[]){folder, NULL}, NULL);
    g_assert_no_errno(unlink(path));
    g_assert_no_errno(rmdir(folder));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GError) error = NULL;
    if (!lists_expand(lists, "@ours", true, builder, &error))
        return g_strdup(error->message);
    g_auto(GStrv) rules = g_strv_builder_end(builder);
    return g_strjoinv(" ", rules);
}

/* One that came out empty would deny nothing. */
static void test_lists_as_people_save_them(void) {
    static const char *const texts[] = {"# Ours\ra.test\rb.test # old\r",
                                        "\xEF\xBB\xBF"
                                        "A.test\r\n\r\nb.test # Z\xFCrich"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *rules = read_list(texts[i], strlen(texts[i]));
        g_assert_cmpstr(rules, ==, "a.test b.test");
    }
    static const char utf16[] = "#\0\n\0a\0.\0t\0\n\0";
    g_autofree char *refusal = read_list(utf16, sizeof utf16 - 1);
    g_assert_true(g_str_has_prefix(refusal, "line 2 of the list @ours is not UTF-8"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/network/classes", test_classes);
    g_test_add_func("/network/spellings", test_spellings);
    g_test_add_func("/network/verdicts", test_verdicts);
    g_test_add_func("/network/lists", test_lists_as_people_save_them);
    g_test_add_func("/network/answered", test_answered);
    g_test_add_func("/network/credentials", test_credentials);
    g_test_add_func("/network/placeholders", test_no_placeholder_is_the_address_of_a_stacks_member);
    return g_test_run();
}
