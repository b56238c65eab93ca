/* Each line is a key and a value, as in "mounts /srv/a:/a:ro" or "network.deny .a.test:443". Other
 * lines make up the list @mine. */
#include "common/plan/net-policy.h"
#include "tests/fuzz/fuzz.h"

static void check_mounts(const Plan *plan) {
    FOR_EACH (PlanMount, mount, plan->mounts) {
        g_assert_true(path_is_normal(mount->destination));
        if (mount->kind != MOUNT_HOST)
            continue;
        const char *source = mount->source;
        g_assert_true(path_is_normal(source));
        g_assert_true(path_is_within(source, "/srv") || path_is_within(source, "/home/ana"));
        g_assert_false(path_is_within("/home/ana", source));
        g_assert_true(mount->read_only || !(path_is_within(source, "/home/ana/.config/cordon") ||
                                            path_is_within("/home/ana/.config/cordon", source)));
    }
}

static Destination named_by(const Rule *rule) {
    bool is_range = rule->kind == RULE_RANGE;
    return (Destination){is_range ? NULL : rule->host, is_range ? &rule->range : NULL, rule->port};
}

/* It only asks the policy: nothing is sent. */
static void check_network(const Plan *plan) {
    g_autoptr(NetPolicy) policy = net_policy_new(plan->network);
    for (guint i = 0; i < policy->deny->len; i++) {
        const Rule *rule = &g_array_index(policy->deny, Rule, i);
        if (rule->kind != RULE_SUBDOMAINS)
            g_assert_false(net_policy_check(policy, named_by(rule)).allowed);
    }
    for (guint i = 0; i < policy->allow->len; i++) {
        Destination to = named_by(&g_array_index(policy->allow, Rule, i));
        to.address = &loopbacks[i % 2];
        g_assert_false(net_policy_check(policy, to).allowed);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_auto(GStrv) lines = lines_of(data, size);
    g_autoptr(Spec) spec = spec_new();
    g_autoptr(GString) list = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) pair = g_strsplit(*line, " ", 2);
        const Key *key = pair[0] && pair[1] ? key_find(pair[0]) : NULL;
        g_autoptr(GError) error = NULL;
        bool accepted = key && spec_set_text(spec, (KeyId)(key - keys), pair[1], &error);
        if (key)
            assert_explained(accepted, error);
        else
            g_string_append_printf(list, "%s\n", *line);
    }
    assert_spec_survives(spec);

    g_autoptr(GError) error = NULL;
    g_autoptr(Policy) policy = policy_new_default();
    policy->lists = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(policy->lists, "@mine", list->str);
    g_autoptr(Plan) plan = plan_for_ana(spec, policy, &error);
    assert_explained(plan != NULL, error);
    if (plan) {
        check_mounts(plan);
        check_network(plan);
    }
    return 0;
}
