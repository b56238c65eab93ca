#include "daemon/keeper/drivers/kubernetes-boundary.h"

#include <sys/stat.h>

#include "common/wire/resident.h"
#include "daemon/keeper/drivers/guest.h"
#include "daemon/keeper/drivers/kubernetes-causes.h"

static bool meets(const json_t *labels, const json_t *expression) {
    const json_t *value = json_object_get(labels, json_text(expression, "key"));
    const char *relation = json_text(expression, "operator");
    bool is_listed = false;
    FOR_EACH_JSON (each, json_at(expression, "values"))
        is_listed |= json_equal(each, value) != 0;
    return g_str_equal(relation, "In")             ? is_listed
           : g_str_equal(relation, "NotIn")        ? !is_listed
           : g_str_equal(relation, "DoesNotExist") ? !value
                                                   : value != NULL;
}

static bool selects(const json_t *selector, const json_t *labels) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(json_at(selector, "matchLabels"), key, value) {
        if (!json_equal(value, json_object_get(labels, key)))
            return false;
    }
    FOR_EACH_JSON (expression, json_at(selector, "matchExpressions"))
        if (!meets(labels, expression))
            return false;
    return true;
}

/* Policies add up, and the proof tries only one address. */
static bool check_other_policies(const Pod *pod, GError **error) {
    g_autoptr(json_t) others = kubectl(ARGV("get", "networkpolicies", "-o", "json"), error);
    FOR_EACH_JSON (policy, json_at(others, "items"))
        if (!g_str_equal(json_text(policy, "metadata name"), pod->name) &&
            json_array_size(json_at(policy, "spec egress")) > 0 &&
            selects(json_at(policy, "spec podSelector"), json_at(pod->made, "metadata labels")))
            return fail(error, ERROR_NOT_SUPPORTED,
                        "the NetworkPolicy %s opens the network to this pod",
                        json_text(policy, "metadata name"));
    return others != NULL;
}

static bool apply_policy(const Pod *pod, bool is_open, GError **error) {
    g_autoptr(json_t) policy = policy_object(pod, is_open);
    return kubectl_apply(policy, error);
}

/* Whether the cluster's API service is so within that time. A policy takes a moment. */
static bool expect(Spawner *guest, GStrv variables, const char *state, const char *seconds) {
    const char *host = g_environ_getenv(variables, "KUBERNETES_SERVICE_HOST");
    const char *port = g_environ_getenv(variables, "KUBERNETES_SERVICE_PORT");
    return guest_run(guest, (GuestRun){ARGV(THIS_GUEST, "expect", state, host, port, seconds)},
                     NULL);
}

/* A connection that fails proves nothing unless the same one has worked. If the namespace is closed
 * already, the policy opens it for that, while none of the workspace's commands can run yet. */
static bool prove_policy(const Pod *pod, Spawner *guest, GError **error) {
    g_auto(GStrv) variables = far_read_variables(guest, STORE IMAGES_VARIABLES, error);
    if (!variables || !check_other_policies(pod, error))
        return false;
    if (!expect(guest, variables, "open", "0")) {
        if (!apply_policy(pod, true, error))
            return false;
        if (!expect(guest, variables, "open", "5"))
            return fail(error, ERROR_NOT_SUPPORTED,
                        "a NetworkPolicy cannot be tried, since the pod does not reach the "
                        "cluster's API service even with none");
    }
    return apply_policy(pod, false, error) &&
           (expect(guest, variables, "closed", "5") ||
            fail(error, ERROR_NOT_SUPPORTED,
                 "the cluster accepts a NetworkPolicy, but the pod still reaches its API service"));
}

bool boundary_prove(const Pod *pod, Spawner *guest, GError **error) {
    if (pod->boundary != BOUNDARY_NAMESPACE)
        return pod->boundary == BOUNDARY_NONE || prove_policy(pod, guest, error);
    if (guest_run(guest, (GuestRun){ARGV(THIS_GUEST, "isolate"), .name = "the pod"}, error))
        return true;
    (*error)->code = ERROR_NOT_SUPPORTED;
    return false;
}

bool boundary_check_admission(const Pod *pod, GError **error) {
    if (pod->boundary != BOUNDARY_NAMESPACE || pod_try(pod, error))
        return true;
    return (kubectl_forgive("PodSecurity", error) || kubectl_forgive("seccomp", error)) &&
           fail(error, ERROR_NOT_SUPPORTED,
                "the namespace's profile does not let a pod make a network of its own");
}

/* Ends with BOUNDARY_NONE, which is the whole list for the mode host. With no gate to run beside
 * it, the pod that passes `restricted` comes first, unless policies have failed here before. */
static const Boundary *boundaries_to_try(const Pod *pod, const char *policies_fail) {
    static const Boundary orders[][3] = {{BOUNDARY_NONE},
                                         {BOUNDARY_POLICY},
                                         {BOUNDARY_NAMESPACE, BOUNDARY_POLICY},
                                         {BOUNDARY_POLICY, BOUNDARY_NAMESPACE}};
    GVariant *network = pod->plan->network;
    if (!network_is_private(network) || *pod->plan->stack)
        return orders[network_is_private(network)];
    return orders[network_is_gated(network) || access(policies_fail, F_OK) == 0 ? 2 : 3];
}

bool boundary_choose(Pod *pod, bool (*start)(GError **error), GError **error) {
    g_autofree char *policies_fail = cluster_note_path("policies-fail");
    g_auto(PlanNetwork) network = plan_network_read(pod->plan->network);
    bool is_in_stack = *pod->plan->stack;
    g_autoptr(GError) refusal = NULL;
    error_set(&refusal, ERROR_NOT_SUPPORTED,
              "the back end kubernetes cannot enforce %snetwork.mode: %s here",
              is_in_stack ? "a stack's " : "", network.mode);
    const Boundary *boundary = boundaries_to_try(pod, policies_fail);
    do {
        pod->boundary = *boundary;
        if (start(error) || (*error)->code != ERROR_NOT_SUPPORTED)
            return !*error;
        error_add_hint(&refusal, "%.*s", (int)strcspn((*error)->message, "\n"), (*error)->message);
        g_clear_error(error);
        if (pod->boundary == BOUNDARY_POLICY)
            mknod(policies_fail, S_IFREG | 0600, 0);
    } while (*boundary != BOUNDARY_NONE && *++boundary != BOUNDARY_NONE);
    g_propagate_error(error, g_steal_pointer(&refusal));
    return hint(error, "Use a namespace that enforces NetworkPolicies%s.",
                is_in_stack ? ""
                            : " or has the profile baseline; or --network host, which leaves the "
                              "pod the cluster's own network");
}
