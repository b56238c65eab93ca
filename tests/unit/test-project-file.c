#include "common/base/quantity.h"
#include "tests/unit/helpers.h"

static void assert_reads_as(const char *yaml, const char *expected) {
    g_autoptr(Spec) spec = spec_of(yaml);
    assert_variant_is(spec_to_variant(spec), expected);
}

#define CLEAN                                                                                      \
    "{'workspace.service-command': <'serve\\nmore\\n'>, 'workspace.auto-start': <true>, "          \
    "'sandbox.mount-at': <'/app'>, 'limits.tasks': <uint64 100>}"

static void test_as_people_save_it(void) {
    static const char *const forms[] = {
        "workspace:\n  service-command: |\n    serve\n    more\n  auto-start: true\n"
        "sandbox:\n  mount-at: /app\nlimits:\n  tasks: 100\n",
        "\xEF\xBB\xBFworkspace:\r\n  service-command: |\r\n    serve\r\n    more\r\n  auto-start: "
        "yes\r\n"
        "sandbox:\r\n  mount-at: /app\r\nlimits:\r\n  tasks: '100'",
        "---\nWorkspace: {Default_Command: \"serve\\nmore\\n\", AUTO_START: On, name: x}\n"
        "sandbox: {mount_at: /app, setup: }\nlimits: {tasks: \" 100 \"}\nnetwork:\nmounts:\nenv: "
        "{}\n---\n",
        "workspace:\n  <<: [{auto-start: 'True'}, {auto-start: no, service-command: "
        "\"serve\\nmore\\n\"}]\n"
        "sandbox.mount-at: /app\nlimits: {<<: {tasks: 99}, tasks: 100}\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        assert_reads_as(forms[i], CLEAN);

    size_t size = 0;
    g_autofree char *wide = g_convert(forms[0], -1, "UTF-16", "UTF-8", NULL, &size, NULL);
    g_autoptr(Spec) spec = try_bytes(wide, size, NULL);
    assert_variant_is(spec_to_variant(spec), CLEAN);
}

static void test_empty_files(void) {
    static const char *const forms[] = {"",
                                        "\n",
                                        "# nothing\n",
                                        "---\n",
                                        "\xEF\xBB\xBF",
                                        "{}",
                                        "~",
                                        "workspace:\nlimits: []\ncopy: []\nvolumes:\n  -\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        assert_reads_as(forms[i], "{}");
}

static void test_defaults(void) {
    g_autoptr(Spec) spec = spec_of("");
    g_assert_cmpstr(spec_text(spec, KEY_MOUNT_AT), ==, "~/work");
    g_assert_cmpstr(spec_text(spec, KEY_RESTART), ==, "on-failure");
    g_assert_cmpfloat(spec_number(spec, KEY_MEMORY), ==, 4.0 * GIB);
    g_assert_cmpfloat(spec_number(spec, KEY_SETUP_TIMEOUT), ==, 300);
    g_assert_false(spec_switch(spec, KEY_AUTO_START));
}

static void test_quantities(void) {
    static const struct {
        const char *yaml;
        KeyId id;
        double value;
    } cases[] = {
        {"limits: {memory: 512M}", KEY_MEMORY, 512.0 * MIB},
        {"limits: {memory: 1.5 gb}", KEY_MEMORY, 1.5 * GIB},
        {"limits: {memory: 2Gi}", KEY_MEMORY, 2.0 * GIB},
        {"limits: {memory: 1073741824}", KEY_MEMORY, GIB},
        {"limits: {cpus: '.5'}", KEY_CPUS, 0.5},
        {"limits: {cpus: 500m}", KEY_CPUS, 0.5},
        {"workspace: {idle-timeout: 1h30m}", KEY_IDLE_TIMEOUT, 5400},
        {"workspace: {idle-timeout: 1d 2 hours 3s}", KEY_IDLE_TIMEOUT, 93603},
        {"workspace: {health-interval: 5m}", KEY_HEALTH_INTERVAL, 300},
        {"workspace: {health-interval: 1H}", KEY_HEALTH_INTERVAL, 3600},
        {"workspace: {health-interval: 500ms}", KEY_HEALTH_INTERVAL, 0.5},
        {"sandbox: {setup-timeout: 0}", KEY_SETUP_TIMEOUT, 0},
        {"sandbox: {setup-timeout: 0.00001}", KEY_SETUP_TIMEOUT, 0.00001},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = spec_of(cases[i].yaml);
        g_autoptr(GVariant) dict = g_variant_ref_sink(spec_to_variant(spec));
        g_autoptr(Spec) again = spec_from_variant(dict, NULL);
        g_assert_nonnull(again);
        g_assert_cmpfloat(spec_number(again, cases[i].id), ==, cases[i].value);
    }
}

static void test_lists(void) {
    assert_reads_as(
        "mounts:\n- &m a:b:RO,z\n- *m\n- {source: 'c:d', destination: e, options: [owner, ro]}\n"
        "volumes: cache:/c\ncopy: [a:b]\n",
        "{'copy': <[('a', 'b')]>, 'mounts': <[('a', 'b', 'ro'), ('c:d', 'e', 'ro,owner')]>, "
        "'volumes': <[('cache', '/c', 'rw')]>}");
    assert_reads_as("env: {Mixed_Case: on, N: 010, EMPTY: }",
                    "{'env': <{'Mixed_Case': 'on', 'N': '010', 'EMPTY': ''}>}");
    assert_reads_as("env: [A=1, B=x=y, A=2]", "{'env': <{'B': 'x=y', 'A': '2'}>}");
    assert_reads_as("sandbox: {mount-at: ~}", "{'sandbox.mount-at': <'~'>}");
}

static void test_mistakes(void) {
    static const char *const cases[][2] = {
        {"\nsandbox:\n  mount-att: /x\n",
         "file:3: unknown key 'sandbox.mount-att'\nDid you mean 'sandbox.mount-at'?"},
        {"workspace:\n  setup: x\n", "Did you mean 'sandbox.setup'?"},
        {"limit:\n  cpus: 1\n", "Did you mean 'limits'?"},
        {"user: root\n", "unknown key 'user'"},
        {"project: /\n", "unknown key 'project'"},
        {"\"a\\e[2J\\nb\": 1\n", "unknown key 'a\\x1b[2j\\nb'"},
        {"env: {}\nenv: {}\n", "file:2: 'env' is given twice"},
        {"sandbox: {mount-at: /a, mount_at: /b}", "given twice"},
        {"workspace: {default-command: a, service-command: b}", "the same key"},
        {"limits: 4G", "limits must hold 'key: value' lines"},
        {"- a\n", "the file must hold"},
        {"limits:\n\tcpus: 1\n", "file:2: not valid YAML"},
        {"env: {}\n---\nenv: {}\n", "a second YAML document"},
        {"env: {A: caf\xE9}", "Save the file as UTF-8"},
        {"env: {A: \"a\\0b\"}", "holds a NUL"},
        {"env: {A: *missing}", "no anchor"},
        {"env: &loop {A: *loop}", "no anchor"},
        {"env: {1A: x}", "not a variable's name"},
        {"limits: {memory: 4096}", "a number with no unit is bytes"},
        {"limits: {cpus: '0,5'}", "'0,5' is not a number"},
        {"limits: {tasks: 4.000}", "not a whole number"},
        {"limits: {cpus: 0}", "out of range"},
        {"workspace: {health-interval: -1}", "not a duration"},
        {"workspace: {idle-timeout: 1h30}", "not a duration"},
        {"workspace: {idle-timeout: 1m1h}", "not a duration"},
        {"workspace: {idle-timeout: 1h-30m}", "not a duration"},
        {"limits:\n  cpus:\u00A01", "no-break space"},
        {"network: closed", "Choose one of: internet"},
        {"network: none\nnetwork.mode: host", "given twice"},
        {"workspace: {auto-start: maybe}", "neither true nor false"},
        {"workspace: {restart: sometimes}", "Choose one of: on-failure, always"},
        {"workspace: {service-command: [a, b]}", "expected one value"},
        {"mounts:\n- a:b\n- c: d\n", "file:3: mounts: unknown key 'c' in an entry"},
        {"mounts: [data]", "needs both a source and a destination"},
        {"mounts: ['data:ro']", "an option where its destination belongs"},
        {"mounts: ['a:b:ro,rw']", "contradict"},
        {"mounts: ['a:b:readonly']", "unknown option 'readonly'"},
        {"mounts: ['~bob/x:b']", "Only ~ and ~/"},
        {"volumes: ['../up:/x']", "not a valid volume name"},
        {"copy: ['a:b:ro']", "takes no options"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void test_an_unquoted_exclamation_mark(void) {
    assert_refused("secrets:\n  protect:\n    - !.vscode\n", "Quote a value that starts with '!'");
    assert_refused("workspace:\n  health-check: ! pgrep stuck\n", "as a tag");
    assert_reads_as("env: {A: !!str 1}", "{'env': <{'A': '1'}>}");
}

static void test_choices_and_guard_entries(void) {
    assert_reads_as("sandbox: {sudo: no}\nguard: {mode: off, allow: []}\ntools: all\n",
                    "{'guard.mode': <'off'>, 'tools': <['all']>, 'sandbox.sudo': <false>}");
    assert_refused("sandbox: {filesystem: reviewed}", "'reviewed' is not one of its values");
    assert_refused("guard: {deny: ['rm; ls']}", "is not the start of one simple command");
}

static void test_short_forms(void) {
    assert_reads_as("network: none\nguard: on", "{'network.mode': <'none'>, 'guard.mode': <'on'>}");
    assert_reads_as("x-keys: &keys [a, b]\nsecrets: {x-old: 1, hide: [*keys, c]}",
                    "{'secrets.hide': <['a', 'b', 'c']>}");
}

static void test_limits_of_the_reader(void) {
    g_autofree char *largest = g_strnfill(YAML_FILE_MAX, '#');
    g_autofree char *too_large = g_strnfill(YAML_FILE_MAX + 1, '#');
    g_autofree char *deep = g_strnfill(YAML_FILE_MAX, '[');
    assert_reads_as(largest, "{}");
    assert_refused(too_large, "larger than 1 MiB");
    assert_refused(deep, "nested too deep");

    g_autoptr(GString) wide = g_string_new("a0: &a0 [x, x]\n");
    g_autoptr(GString) tall = g_string_new("a0: &a0 [x]\n");
    for (int i = 1; i < 100; i++) {
        g_string_append_printf(wide, "a%d: &a%d [*a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1);
        g_string_append_printf(tall, "a%d: &a%d [*a%d]\n", i, i, i - 1);
    }
    assert_refused(wide->str, "expands too far");
    assert_refused(tall->str, "nested too deep");

    g_autoptr(GString) many = g_string_new("mounts:\n");
    for (int i = 0; i < 257; i++)
        g_string_append_printf(many, "- a:/b%d\n", i);
    assert_refused(many->str, "file:258: mounts: more than 256 entries");
}

static void test_every_truncation_gives_a_spec_or_an_error(void) {
    static const char whole[] =
        "workspace: &w {restart: always}\nmounts:\n- {source: a, destination: b, options: [ro]}\n"
        "env: {<<: *w, A: \"\\u00e9 \xC3\xA9\"}\n";
    for (size_t size = 0; size < sizeof whole; size++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Spec) spec = try_bytes(whole, size, &error);
        g_assert_true((spec == NULL) == (error != NULL));
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/file/as-people-save-it", test_as_people_save_it);
    g_test_add_func("/file/empty", test_empty_files);
    g_test_add_func("/file/defaults", test_defaults);
    g_test_add_func("/file/quantities", test_quantities);
    g_test_add_func("/file/lists", test_lists);
    g_test_add_func("/file/mistakes", test_mistakes);
    g_test_add_func("/file/choices", test_choices_and_guard_entries);
    g_test_add_func("/file/short-forms", test_short_forms);
    g_test_add_func("/file/limits", test_limits_of_the_reader);
    g_test_add_func("/file/truncated", test_every_truncation_gives_a_spec_or_an_error);
    g_test_add_func("/file/tags", test_an_unquoted_exclamation_mark);
    return g_test_run();
}
