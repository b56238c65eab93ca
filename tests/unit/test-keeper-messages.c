/* A keeper of version 0.1.0 goes on running after an upgrade. The texts here are what it writes and
 * reads, so they must not be changed to suit the types. */
#include "common/wire/gate-messages.h"
#include "common/wire/keeper-messages.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static GVariant *parse(const char *text) {
    g_autoptr(GError) error = NULL;
    GVariant *dict = g_variant_parse(G_VARIANT_TYPE_VARDICT, text, NULL, NULL, &error);
    g_assert_no_error(error);
    return dict;
}

/* Takes `packed`. It may have more keys, which an older reader ignores. */
static void assert_has(GVariant *packed, const char *text) {
    g_autoptr(GVariant) sent = g_variant_ref_sink(packed);
    g_autoptr(GVariant) expected = parse(text);
    FOR_EACH_CHILD (entry, expected) {
        const char *key = NULL;
        g_autoptr(GVariant) wanted = NULL;
        g_variant_get(entry, "{&sv}", &key, &wanted);
        g_autoptr(GVariant) found = g_variant_lookup_value(sent, key, g_variant_get_type(wanted));
        if (!found)
            g_error("there is no %s of type %s", key, g_variant_get_type_string(wanted));
        g_assert_cmpvariant(found, wanted);
    }
}

static void test_status(void) {
    g_autoptr(GVariant) dict = parse(
        "{'cgroup': <'/sys/fs/cgroup/a.slice'>, 'network-namespace': <'/proc/7/fd/9'>,"
        " 'warnings': <['one', 'two']>, 'idle': <true>, 'can-freeze': <true>,"
        " 'covers': <[{'state': <'hidden'>, 'path': <'/p/.env'>, 'rule': <'.env'>}]>,"
        " 'service-state': <'restarting'>, 'service-runs': <uint32 3>, 'service-exit-code': <-1>,"
        " 'memory-kills': <uint64 2>, 'last-memory-kill': <'out of memory'>,"
        " 'published': <['8080:80']>, 'type': <'status'>}");
    g_auto(KeeperStatus) status = keeper_status_read(dict);
    g_assert_cmpstr(status.cgroup, ==, "/sys/fs/cgroup/a.slice");
    g_assert_cmpstr(status.network_namespace, ==, "/proc/7/fd/9");
    g_assert_cmpstrv(status.warnings, LIST("one", "two"));
    g_assert_null(status.reminders[0]);
    g_assert_true(status.idle);
    g_assert_true(status.can_freeze);
    g_assert_cmpuint(g_variant_n_children(status.covers), ==, 1);
    g_assert_cmpstr(status.service_state, ==, "restarting");
    g_assert_cmpuint(status.service_runs, ==, 3);
    g_assert_cmpint(status.service_exit_code, ==, -1);
    g_assert_cmpuint(status.memory_kills, ==, 2);
    g_assert_cmpstr(status.last_memory_kill, ==, "out of memory");
    g_assert_cmpstrv(status.published, LIST("8080:80"));
}

static void test_status_with_keys_missing(void) {
    g_autoptr(GVariant) dict = parse("{'warnings': <@as []>, 'type': <'status'>}");
    g_auto(KeeperStatus) status = keeper_status_read(dict);
    g_assert_null(status.network_namespace);
    g_assert_null(status.covers);
    g_assert_false(status.can_freeze);
}

static void test_replies(void) {
    g_autoptr(GVariant) yes = parse("{'type': <'answer'>}");
    g_auto(KeeperAnswer) success = keeper_answer_read(yes);
    g_assert_null(success.error);
    g_autoptr(GVariant) no =
        parse("{'error': <(uint32 4, 'it is in use again')>, 'type': <'answer'>}");
    g_auto(KeeperAnswer) failure = keeper_answer_read(no);
    g_assert_nonnull(failure.error);
    g_autoptr(GVariant) way_in = parse("{'pause': <uint64 250000>, 'type': <'sandbox'>}");
    g_auto(KeeperSandbox) sandbox = keeper_sandbox_read(way_in);
    g_assert_cmpuint(sandbox.pause, ==, 250000);
}

static void test_questions(void) {
    assert_has(keeper_network_pack(
                   &(KeeperNetwork){.network = g_variant_new_parsed("{'mode': <'none'>}")}),
               "{'network': <{'mode': <'none'>}>}");
    KeeperLimits limits = {
        .cpus = 0.5, .memory = 4096, .tasks = 64, .idle_timeout = 1.5, .needs_restart = true};
    assert_has(keeper_limits_pack(&limits),
               "{'cpus': <0.5>, 'memory': <uint64 4096>, 'tasks': <uint64 64>,"
               " 'idle-timeout': <1.5>, 'needs-restart': <true>}");
    assert_has(keeper_folder_pack(&(KeeperFolder){.folder = "/srv"}), "{'folder': <'/srv'>}");
    assert_has(keeper_freeze_pack(&(KeeperFreeze){.frozen = true}), "{'frozen': <true>}");
    assert_has(keeper_link_pack(&(KeeperLink){.peers = LIST("db")}), "{'peers': <['db']>}");
    assert_has(keeper_exit_pack(&(KeeperExit){.exit_code = 143, .asked_to_stop = true}),
               "{'exit-code': <143>, 'asked-to-stop': <true>}");
}

static void test_exec(void) {
    KeeperExec request = {
        .argv = LIST("ls", "-l"),
        .cwd = "/p",
        .agent = true,
        .variables = g_variant_new_parsed("{'A': 'b'}"),
        .timeout = 5,
        .linger = true,
        .detach = true,
        .check = true,
        .relayed = true,
        .input = g_variant_new_parsed("[byte 1]"),
        .notes = LIST("started"),
        .options = g_variant_new_parsed("{'terminal': <true>}"),
        .copy_source = "/q",
        .copy_is_mounted = true,
    };
    assert_has(keeper_exec_pack(&request),
               "{'argv': <[b'ls', b'-l']>, 'cwd': <'/p'>, 'agent': <true>,"
               " 'variables': <{'A': 'b'}>, 'timeout': <uint64 5>, 'linger': <true>,"
               " 'check': <true>, 'shielded': <true>, 'input': <[byte 1]>, 'notes': <['started']>,"
               " 'options': <{'terminal': <true>}>, 'copy-source': <'/q'>,"
               " 'copy-is-mounted': <true>, 'detach': <true>}");
}

/* The keeper acts on the presence of these, whatever they hold. */
static void test_exec_leaves_out(void) {
    g_autoptr(GVariant) sent =
        g_variant_ref_sink(keeper_exec_pack(&(KeeperExec){.argv = LIST("ls")}));
    for (const char *const *key = LIST("copy-source", "input", "options"); *key; key++)
        g_assert_null(g_variant_lookup_value(sent, *key, NULL));
}

static void test_gate(void) {
    g_autoptr(GVariant) first =
        parse("{'network': <{'mode': <'internet'>}>, 'owner': <uint32 1000>}");
    g_auto(GateSettings) settings = gate_settings_read(first);
    g_assert_nonnull(settings.network);
    g_assert_cmpuint(settings.owner, ==, 1000);
    g_autoptr(GVariant) second =
        parse("{'entry': <'8080:80'>, 'port': <uint32 80>, 'only-owner': <true>}");
    g_auto(GateConnection) connection = gate_connection_read(second);
    g_assert_cmpstr(connection.entry, ==, "8080:80");
    g_assert_cmpuint(connection.port, ==, 80);
    g_assert_true(connection.only_owner);

    GateVerdict verdict = {.host = "a.example",
                           .port = 443,
                           .allowed = true,
                           .why = "rule",
                           .rule = "*.example",
                           .log = true};
    assert_has(gate_verdict_pack(&verdict),
               "{'host': <'a.example'>, 'port': <uint32 443>, 'allowed': <true>, 'why': <'rule'>,"
               " 'rule': <'*.example'>, 'log': <true>}");
    assert_has(gate_traffic_pack(&(GateTraffic){.bytes = g_variant_new_parsed("(@t 1, @t 2)")}),
               "{'bytes': <(@t 1, @t 2)>}");
}

static void test_names(void) {
    g_assert_cmpstr(KEEPER_WATCH " " KEEPER_NETWORK " " KEEPER_SCRATCH " " KEEPER_LIMITS, ==,
                    "watch network scratch limits");
    g_assert_cmpstr(KEEPER_TRY_ID_MAP " " KEEPER_IDLE " " KEEPER_FREEZE " " KEEPER_LINK, ==,
                    "try-id-map idle freeze link");
    g_assert_cmpstr(KEEPER_SERVICE_STOPPED " " KEEPER_BUILD " " KEEPER_EXEC, ==,
                    "service-stopped build exec");
    g_assert_cmpstr(KEEPER_ANSWER " " KEEPER_STATUS, ==, "answer status");
    g_assert_cmpstr(KEEPER_JOIN " " KEEPER_SANDBOX " " KEEPER_STARTED " " KEEPER_EXITED, ==,
                    "join sandbox started exited");
    g_assert_cmpstr(GATE_SETTINGS " " GATE_LISTENERS " " GATE_VERDICT " " GATE_TRAFFIC, ==,
                    "settings listeners verdict traffic");
    g_assert_cmpstr(GATE_PUBLISHED " " GATE_HOST_PORT " " GATE_CREDENTIAL, ==,
                    "published host-port credential");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/keeper-messages/status", test_status);
    g_test_add_func("/keeper-messages/status-with-keys-missing", test_status_with_keys_missing);
    g_test_add_func("/keeper-messages/replies", test_replies);
    g_test_add_func("/keeper-messages/questions", test_questions);
    g_test_add_func("/keeper-messages/exec", test_exec);
    g_test_add_func("/keeper-messages/exec-leaves-out", test_exec_leaves_out);
    g_test_add_func("/keeper-messages/gate", test_gate);
    g_test_add_func("/keeper-messages/names", test_names);
    return g_test_run();
}
