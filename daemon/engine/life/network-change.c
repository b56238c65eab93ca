#include "daemon/engine/life/network-change.h"

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/plan/fit.h"
#include "common/plan/net-policy.h"
#include "common/plan/trust.h"
#include "common/spec/far.h"
#include "daemon/engine/life/keeper-link.h"

struct NetworkChange {
    const char *name;
    KeyId added_to; /* KEY_COUNT for neither */
    KeyId taken_from;
};

static const NetworkChange changes[] = {
    {"allow", KEY_ALLOW, KEY_DENY},
    {"deny", KEY_DENY, KEY_ALLOW},
    {"publish", KEY_PUBLISH, KEY_COUNT},
    {"unpublish", KEY_COUNT, KEY_PUBLISH},
    {"open-host-port", KEY_HOST_PORTS, KEY_COUNT},
    {"close-host-port", KEY_COUNT, KEY_HOST_PORTS},
};

typedef struct {
    const NetworkChange *change;
    Spec *entries; /* under the key that list_of() names */
    DoneFunc done;
    void *data;
} Request;

static KeyId list_of(const NetworkChange *change) {
    return change->added_to != KEY_COUNT ? change->added_to : change->taken_from;
}

/* To publish replaces what is at that place on the host. To close takes the host's port alone too,
 * which reads as PORT:PORT. */
static bool gives_way(const char *published, const char *asked, bool closes) {
    Publication old;
    Publication wanted;
    if (!publication_parse(published, &old, NULL) || !publication_parse(asked, &wanted, NULL) ||
        old.host_port != wanted.host_port)
        return false;
    if (closes)
        return !wanted.has_address && wanted.port == wanted.host_port;
    return old.has_address == wanted.has_address &&
           memcmp(&old.address, &wanted.address, sizeof old.address) == 0;
}

static bool take_host_port(Spec *spec, GVariant *asked, bool closes) {
    GPtrArray *published = spec->values[KEY_PUBLISH];
    guint before = published->len;
    for (guint i = before; i-- > 0;)
        if (gives_way(g_variant_get_string(published->pdata[i], NULL),
                      g_variant_get_string(asked, NULL), closes))
            spec_remove(spec, KEY_PUBLISH, published->pdata[i]);
    return published->len < before;
}

static bool edit(Spec *spec, const Request *request, GError **error) {
    const NetworkChange *change = request->change;
    /* Otherwise a change to `allow` could change the mode that it implies. */
    if ((spec_has(spec, KEY_ALLOW) || list_of(change) == KEY_ALLOW) &&
        !spec_set_text(spec, KEY_NETWORK_MODE, network_mode_of(spec), error))
        return false;
    FOR_EACH (GVariant, entry, request->entries->values[list_of(change)]) {
        bool taken =
            change->taken_from != KEY_COUNT && spec_remove(spec, change->taken_from, entry);
        if (list_of(change) == KEY_PUBLISH && !taken)
            taken = take_host_port(spec, entry, change->added_to == KEY_COUNT);
        if (change->added_to == KEY_COUNT && !taken)
            return fail(error, ERROR_NOT_FOUND, "%s is not in %s",
                        g_variant_get_string(entry, NULL), keys[change->taken_from].name);
        if (change->added_to != KEY_COUNT &&
            !spec_set(spec, keys[change->added_to].name, entry, error))
            return false;
    }
    return true;
}

/* A deny rule always wins, so allowing what one still covers would do nothing. */
static bool check_effect(GVariant *network, const Request *request, GError **error) {
    g_autoptr(NetPolicy) policy = net_policy_new(network);
    FOR_EACH (GVariant, entry, request->entries->values[KEY_ALLOW]) {
        Rule rule;
        if (!rule_parse(g_variant_get_string(entry, NULL), &rule, NULL) ||
            !(rule.kind == RULE_EXACT ||
              (rule.kind == RULE_RANGE && rule.bits == 8 * sizeof rule.range)))
            continue;
        bool named = rule.kind == RULE_EXACT;
        Verdict verdict = net_policy_check(
            policy, (Destination){named ? rule.host : NULL, named ? NULL : &rule.range, rule.port});
        g_autofree char *reason = verdict_explain(verdict.why, verdict.rule);
        if (!verdict.allowed)
            return fail(error, ERROR_REFUSED, "cannot allow %s: %s", rule.text, reason);
    }
    return true;
}

static bool plan_edited_spec(Operation *operation, GError **error) {
    const Policy *policy = manager_policy_for(0, error);
    operation->spec = spec_new();
    if (!policy || !spec_merge(operation->spec, operation->workspace->record->spec, error) ||
        !edit(operation->spec, operation->data, error))
        return false;
    Policy limited = *policy;
    const Workspace *workspace = operation->workspace;
    limited.lacking = workspace->record->lacking;
    if (workspace->plan && limited.is_users_own)
        limited.lacking = ABILITIES_ALL & ~workspace->plan->abilities;
    g_autoptr(Spec) fitted = fit_spec(operation->spec, &limited, NULL, error);
    operation->network = fitted ? network_plan(fitted, policy, error) : NULL;
    return operation->network && check_effect(operation->network, operation->data, error);
}

/* While the owner's new network waits for a restart, only the administrator's part can change. */
static GVariant *with_owners_part_of(GVariant *running, GVariant *wanted) {
    g_auto(PlanNetwork) owners = plan_network_read(running);
    g_auto(PlanNetwork) administrators = plan_network_read(wanted);
    PlanNetwork network = administrators;
    network.mode = owners.mode;
    network.allow = owners.allow;
    network.deny = owners.deny;
    network.publish = owners.publish;
    network.host_ports = owners.host_ports;
    network.credentials = owners.credentials;
    return g_variant_ref_sink(plan_network_pack(&network));
}

static void plan_change(Operation *operation) {
    const Workspace *workspace = operation->workspace;
    g_autoptr(GError) error = NULL;
    KeyId list = list_of(((const Request *)operation->data)->change);
    if (((list != KEY_ALLOW && list != KEY_DENY) ||
         far_check_made_here(workspace->record->id, workspace->record->name, &error)) &&
        plan_edited_spec(operation, &error) && workspace_is_running(workspace) &&
        !network_can_become(workspace->plan->network, operation->network))
        error_set(&error, ERROR_FAILED,
                  "its network has new settings that wait for cordon restart");
    /* It keeps the proxy of whoever started it. */
    if (!error && workspace_is_running(workspace) && manager.policy->is_users_own) {
        g_autoptr(GVariant) changed = operation->network;
        operation->network = with_owners_part_of(changed, workspace->plan->network);
    }
    operation_next(operation, error);
}

static void plan_refresh(Operation *operation) {
    const Workspace *workspace = operation->workspace;
    g_autoptr(GError) error = NULL;
    if (!workspace_is_running(workspace) || !manager.policy || manager.policy->is_users_own) {
        operation_end(operation);
        return;
    }
    if (!(operation->network = network_plan(workspace->record->spec, manager.policy, &error)))
        error_add_context(&error, "%s/%s keeps its old network until it is stopped",
                          workspace->record->owner_name, workspace->record->name);
    if (!error && !network_can_become(workspace->plan->network, operation->network)) {
        g_autoptr(GVariant) wanted = operation->network;
        operation->network = with_owners_part_of(workspace->plan->network, wanted);
    }
    operation_next(operation, error);
}

/* Done twice, it puts the old spec back. */
static void swap_spec(Operation *operation) {
    Record *record = operation->workspace->record;
    Spec *other = record->spec;
    record->spec = operation->spec;
    operation->spec = other;
    operation->spec_is_swapped = !operation->spec_is_swapped;
    operation_save_record(operation);
}

static void restore_spec(Operation *operation) {
    if (operation->spec_is_swapped)
        swap_spec(operation);
    else
        operation_end(operation);
}

static void on_applied(void *data, const GError *error) {
    Operation *operation = data;
    Plan *plan = operation->workspace->plan;
    if (!error) {
        /* The file is for a later daemon, and is only shown. */
        g_autofree char *path = runtime_path(plan->id, "plan");
        g_variant_unref(plan->network);
        plan->network = g_variant_ref(operation->network);
        plan_save(plan, path, NULL);
    } else if (plan) {
        keeper_take_back(operation->workspace, KEEPER_NETWORK,
                         keeper_network_pack(&(KeeperNetwork){.network = plan->network}));
    }
    operation_next(operation, error);
}

void network_tell_keeper(Operation *operation) {
    if (!workspace_is_running(operation->workspace)) {
        operation_next(operation, NULL);
        return;
    }
    g_autoptr(GVariant) planned = operation->network;
    operation->network = trust_keep_as_started(operation->workspace->plan, planned);
    if (g_variant_equal(operation->network, operation->workspace->plan->network)) {
        operation_next(operation, NULL);
        return;
    }
    keeper_ask(operation->workspace, KEEPER_NETWORK,
               keeper_network_pack(&(KeeperNetwork){.network = operation->network}), on_applied,
               operation);
}

static void mark_changed(Operation *operation) {
    const Request *request = operation->data;
    g_autofree const char **entries = spec_strings(request->entries, list_of(request->change));
    g_autofree char *joined = g_strjoinv(" ", (char **)entries);
    workspace_log(operation->workspace, EVENT_CONFIGURED, "network: %s %s", request->change->name,
                  joined);
    operation_next(operation, NULL);
}

void network_refresh(Workspace *workspace, OperationFunc done, void *data) {
    static const Step steps[] = {plan_refresh, network_tell_keeper, NULL};
    operation_submit((Operation){workspace, steps, .done = done, .data = data});
}

const NetworkChange *network_change_find(const char *name, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        if (g_str_equal(changes[i].name, name))
            return &changes[i];
    error_set(error, ERROR_INVALID_ARGUMENT, "unknown change '%s'", name);
    return NULL;
}

Spec *network_change_parse(const NetworkChange *change, GVariant *entries, GError **error) {
    g_autoptr(Spec) spec = spec_new();
    return spec_set(spec, keys[list_of(change)].name, entries, error) ? g_steal_pointer(&spec)
                                                                      : NULL;
}

static void on_changed(void *data, Workspace *workspace, const GError *error) {
    g_autofree Request *request = data;
    request->done(request->data, error);
    spec_free(request->entries);
}

void network_change(Workspace *workspace, const NetworkChange *change, Spec *entries, DoneFunc done,
                    void *data) {
    static const Step steps[] = {plan_change, swap_spec, network_tell_keeper, mark_changed, NULL};
    static const Step undo[] = {restore_spec, NULL};
    Request *request = g_memdup2(&(Request){change, entries, done, data}, sizeof(Request));
    operation_submit((Operation){workspace, steps, undo, .done = on_changed, .data = request});
}
