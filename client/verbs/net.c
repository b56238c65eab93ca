/* net log, suggest, allow and deny */
#include <string.h>

#include "client/connect/remote.h"
#include "client/project/resolve.h"
#include "client/project/slips.h"
#include "client/ui/flags.h"
#include "client/ui/json.h"
#include "client/ui/verbs.h"
#include "common/base/account.h"
#include "common/plan/net-policy.h"
#include "common/wire/rows.h"

static void print_entry(GVariant *row, void *data) {
    g_auto(NetworkLogRow) entry = network_log_row_read(row);
    g_autofree char *when = log_format_time(entry.time);
    g_autofree char *endpoint = endpoint_format(entry.host, entry.port);
    g_autofree char *reason = verdict_explain(entry.why, entry.rule);
    printf("%s %s %s: %s\n", when, entry.verdict, endpoint, reason);
}

static void print_json_entry(GVariant *entry, void *data) {
    json_print_line(entry);
}

static void note_use(GVariant *row, void *used) {
    g_auto(NetworkLogRow) entry = network_log_row_read(row);
    /* A credential's upstream is reached from outside, and needs no rule. */
    if (g_str_equal(entry.verdict, "allowed") && !g_str_equal(entry.why, WHY_CREDENTIAL))
        g_hash_table_add(used, endpoint_format(entry.host, entry.port));
}

static bool suggest(const Remote *workspace, GError **error) {
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!log_read(workspace, (LogReader){"ReadNetworkLog", .on_entry = note_use, .data = used},
                  error))
        return false;
    g_autoptr(GList) rules = g_list_sort(g_hash_table_get_keys(used), (GCompareFunc)strcmp);
    printf("network:\n  mode: allowlist\n  allow:%s\n", rules ? "" : " []");
    for (const GList *rule = rules; rule; rule = rule->next)
        printf(*(const char *)rule->data == '[' ? "    - \"%s\"\n" : "    - %s\n",
               (const char *)rule->data);
    return true;
}

static bool change_rules(const Remote *workspace, const char *change, char **rules,
                         GError **error) {
    KeyId id = g_str_equal(change, "allow") ? KEY_ALLOW : KEY_DENY;
    g_autoptr(Spec) spec = spec_new();
    for (; *rules; rules++)
        if (!slips_set_flag(spec, id, *rules, error))
            return false;
    g_autoptr(Account) caller = account_of(geteuid(), error);
    if (!caller || !user_lists_expand(spec, caller->home, error))
        return false;
    g_autofree const char **entries = spec_strings(spec, id);
    return remote_change_network(workspace, change, entries, error);
}

int verb_net(int argc, char **argv) {
    gboolean follow = false;
    gboolean json = false;
    const GOptionEntry flags[] = {
        FLAG_SWITCH("follow", 'f', &follow, "For log: keep printing new lines"),
        FLAG_SWITCH("json", 0, &json, "For log: print one JSON object a line"),
        {0},
    };
    g_autoptr(GOptionContext) parser = flags_new("net", flags);
    flags_parse_counted(parser, &argc, &argv, 1, G_MAXINT);
    const char *action = argv[1];
    bool is_log = g_str_equal(action, "log");
    bool takes_rules = g_str_equal(action, "allow") || g_str_equal(action, "deny");
    if (!(is_log || takes_rules || g_str_equal(action, "suggest")) ||
        (takes_rules ? argc < 3 : argc > 3) || (!is_log && (follow || json)))
        flags_fail("net",
                   "write log NAME [-f] [--json], suggest NAME, allow NAME RULE or deny NAME RULE");

    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    /* One word alone is the rule, unless the rule is what was forgotten. */
    bool has_name = argc > 2 + takes_rules;
    if (takes_rules && !has_name && remote_open(&workspace, argv[2], NULL))
        flags_fail("net", "the rule is missing");
    if (!remote_open(&workspace, has_name ? argv[2] : NULL, &error))
        return verb_result(error);
    if (takes_rules)
        change_rules(&workspace, action, argv + 2 + has_name, &error);
    else if (is_log)
        log_read(&workspace,
                 (LogReader){"ReadNetworkLog", NULL, follow, json ? print_json_entry : print_entry},
                 &error);
    else
        suggest(&workspace, &error);
    return verb_result(error);
}
