/* kubernetes: a workspace is a pod, which goes on without its keeper. See docs/kubernetes.md. */

#include <sys/stat.h>

#include "common/base/names.h"
#include "common/base/variant.h"
#include "common/wire/probe.h"
#include "daemon/keeper/drivers/drivers.h"
#include "daemon/keeper/drivers/kubernetes-boundary.h"
#include "daemon/keeper/drivers/kubernetes-causes.h"
#include "daemon/keeper/drivers/kubernetes-claims.h"
#include "daemon/keeper/drivers/kubernetes-stack.h"

/* One of these is made before the first object, so that a workspace which never had any can be
 * removed without its cluster. */
#define KEPT_MARKER "kubernetes-kept"
#define THROWAWAY_MARKER "kubernetes-throwaway"
/* Its boundary and its digest, once it has started. */
#define POD_MARKER "kubernetes-pod"

/* The keeper's own workspace. */
static Site *site;
static Pod pod;
static Client way;

static bool probe(const Driver *driver, Probe *found, GError **error) {
    if (!cluster_open(OWNER_AFRESH, error)) {
        (*error)->code = ERROR_UNAVAILABLE;
        return false;
    }
    for (KeyId id = KEY_KUBE_CONTEXT; id <= KEY_KUBE_NAMESPACE; id++)
        if (spec_has(cluster.settings, id))
            dict_put(found->place, keys[id].name, spec_value(cluster.settings, id));
    return true;
}

static bool list(const Driver *driver, GVariantBuilder *rows, GError **error) {
    g_autoptr(json_t) found =
        cluster_open(OWNER_AS_KNOWN, error)
            ? kubectl_select("statefulsets", OWNER_LABEL, cluster.owner, error)
            : NULL;
    FOR_EACH_JSON (each, json_at(found, "items")) {
        const json_t *notes = json_at(each, "metadata annotations");
        FarRow row = {.id = json_text(each, "metadata labels " ID_LABEL),
                      .name = json_text(notes, NAME_NOTE),
                      .image = json_text(notes, IMAGE_NOTE),
                      .workdir = json_text(notes, WORKDIR_NOTE),
                      .network = json_text(notes, NETWORK_NOTE),
                      .is_running = json_integer_value(json_at(each, "spec replicas")) > 0};
        g_variant_builder_add_value(rows, far_row_pack(&row));
    }
    return found != NULL;
}

/* Stopping and removing */

static bool is_kept(const char *id) {
    return far_has_marker(id, KEPT_MARKER) || far_has_marker(id, FAR_VISITOR);
}

static bool await_no_pod(const char *id, GError **error) {
    g_autofree char *selector = g_strconcat("--selector=" ID_LABEL "=", id, NULL);
    return kubectl_do(ARGV("wait", "--for=delete", "pods", selector, "--timeout=35s"), NULL, error);
}

static bool fail_with_way_out(const char *id, GError **error) {
    g_autofree char *marker =
        far_marker_path(id, far_has_marker(id, FAR_VISITOR) ? FAR_VISITOR : KEPT_MARKER);
    return hint(error, "If that cluster is gone for good, delete %s and try again.", marker);
}

/* A throwaway's pod is left, since its claim would go too. But a run whose changes wait has become
 * a kept workspace, and gives up its Job. */
static bool stop_pod(const char *id, GError **error) {
    g_autofree char *name = object_name(id);
    if (far_has_marker(id, THROWAWAY_MARKER) && !far_has_marker(id, FAR_THROWAWAY)) {
        if (!claim_keep(name, error) || !far_write_marker(id, KEPT_MARKER, "", error) ||
            !kubectl_delete("job", name, error))
            return false;
        far_remove_marker(id, THROWAWAY_MARKER);
    }
    if (is_kept(id) && !kubectl_patch("statefulset", name, "{\"spec\":{\"replicas\":0}}", error) &&
        !kubectl_forgive("(NotFound)", error))
        return fail_with_way_out(id, error);
    far_remove_marker(id, FAR_RUNNING);
    return !is_kept(id) || await_no_pod(id, error);
}

static bool destroy(const Driver *driver, const char *id, GError **error) {
    return cluster_open(OWNER_UNNEEDED, error) && stop_pod(id, error);
}

/* A claim goes only once its pod has, and the policy must not go before. Nobody waits for a
 * throwaway, so the cluster sees to its policy. */
static bool remove_objects(const Driver *driver, const char *id, GError **error) {
    g_autofree char *name = object_name(id);
    bool has_job = far_has_marker(id, THROWAWAY_MARKER);
    if (!has_job && !is_kept(id))
        return true;
    if (!cluster_open(OWNER_UNNEEDED, error) ||
        (has_job &&
         !kubectl_do(ARGV("delete", "job,pvc", name, "--ignore-not-found", "--wait=false"), NULL,
                     error)))
        return false;
    return !is_kept(id) ||
           (kubectl_delete("statefulset,pvc", name, error) &&
            kubectl_delete("networkpolicy", name, error)) ||
           fail_with_way_out(id, error);
}

/* Starting */

static void aim_at(const char *container) {
    g_autofree char *name = g_strconcat("pod/", json_text(pod.made, "metadata name"), NULL);
    client_clear(&way);
    way = client_with(&cluster.kubectl, ARGV("exec", "-i", "-c", container, name, "--"));
}

/* A throwaway's claim comes after its Job, to which it belongs. */
static bool make_objects(bool is_first, GError **error) {
    g_autoptr(json_t) controller = controller_object(&pod);
    if (!pod.is_throwaway)
        return claims_make(&pod, NULL, is_first, site->is_fresh, error) &&
               kubectl_apply(controller, error);
    g_autoptr(json_t) job = kubectl_create(controller, error);
    return job && claims_make(&pod, job, true, true, error);
}

static bool furnish(const Installer *installer, GError **error) {
    g_autoptr(GVariant) gate = g_variant_ref_sink(far_gate_settings(pod.plan, pod.plan->network));
    g_autofree char *settings = g_variant_print(gate, true);
    return installer_add_system(installer, pod_has_gate(&pod), error) &&
           claims_furnish(installer, error) &&
           (!pod_has_gate(&pod) ||
            installer_put(installer, GATE_STATE_DIR "/settings", settings, error)) &&
           (!*pod.plan->stack ||
            installer_put(installer, "/etc/hosts", "127.0.0.1 localhost\n", error));
}

static bool install(GError **error) {
    g_auto(Installer) installer = {.root = STORE};
    g_autofree char *start_file = pod_start_file(&pod);
    aim_at(INSTALL_CONTAINER);
    if (!installer_open(&installer, site, &way, ARGV(NULL), error) ||
        !boundary_prove(&pod, installer.guest, error))
        return false;
    if (!furnish(&installer, error)) {
        /* No other boundary would mend that. */
        if ((*error)->code == ERROR_NOT_SUPPORTED)
            (*error)->code = ERROR_REFUSED;
        return false;
    }
    /* The container ends on this, perhaps before the guest can answer. */
    installer_put(&installer, start_file, "", NULL);
    return true;
}

/* From here on a throwaway holds work, so it is to outlive a kill for memory or an eviction. */
static bool start_pod(GError **error) {
    g_auto(Watch) watch = {0};
    g_clear_pointer(&pod.made, json_decref);
    return watch_start(&watch, ID_LABEL, pod.plan->id, error) &&
           pod_await(&pod, &watch, INSTALL_CONTAINER, error) && install(error) &&
           pod_await(&pod, &watch, MAIN_CONTAINER, error) &&
           (!pod.is_throwaway ||
            kubectl_patch("job", pod.name, "{\"spec\":{\"backoffLimit\":100}}", error));
}

/* An earlier start or try may have left a pod, and a policy for it. */
static bool end_earlier_pod(GError **error) {
    const char *id = pod.plan->id;
    return (pod.is_throwaway ? kubectl_delete("job,pvc", pod.name, error) && await_no_pod(id, error)
                             : stop_pod(id, error)) &&
           kubectl_delete("networkpolicy", pod.name, error);
}

static bool try_boundary(GError **error) {
    const char *id = pod.plan->id;
    const char *marker = pod.is_throwaway ? THROWAWAY_MARKER : KEPT_MARKER;
    bool is_first = !is_kept(id) && !far_has_marker(id, THROWAWAY_MARKER);
    g_free(pod.start);
    pod.start = id_new();
    if ((!is_first && !end_earlier_pod(error)) || !boundary_check_admission(&pod, error) ||
        !far_write_marker(id, marker, "", error))
        return false;
    if (make_objects(is_first, error))
        return start_pod(error);
    /* Without the Role, it could not even be told that there is nothing to remove. */
    if (is_first && (*error)->code == ERROR_NOT_AUTHORIZED) {
        kubectl_delete(pod.is_throwaway ? "job" : "pvc", pod.name, NULL);
        far_remove_marker(id, marker);
    }
    return false;
}

static char *describe(void) {
    g_autofree char *digest = pod_digest(&pod);
    return g_strdup_printf("%d %s", pod.boundary, digest);
}

static bool start_anew(GError **error) {
    const char *id = pod.plan->id;
    if (pod.is_throwaway && !site->is_fresh && far_has_marker(id, POD_MARKER))
        return fail(error, ERROR_NOT_SUPPORTED, "a throwaway's files would not outlast its pod") ||
               hint(error, "Make a workspace that is kept, with cordon sandbox.");
    far_remove_marker(id, POD_MARKER);
    if (boundary_choose(&pod, try_boundary, error)) {
        g_autofree char *description = describe();
        return far_write_marker(id, POD_MARKER, description, error);
    }
    g_autoptr(GError) ignored = NULL;
    if (!pod.is_throwaway)
        stop_pod(id, &ignored);
    return false;
}

/* Whether an earlier keeper has left a pod of just these settings. It then notes its boundary. */
static bool was_left_running(void) {
    g_autofree char *path = far_marker_path(pod.plan->id, POD_MARKER);
    g_autofree char *left = NULL;
    if (site->is_fresh || !(pod.is_throwaway || far_has_marker(pod.plan->id, FAR_RUNNING)) ||
        !g_file_get_contents(path, &left, NULL, NULL))
        return false;
    pod.boundary = (Boundary)CLAMP(*left - '0', BOUNDARY_NONE, BOUNDARY_NAMESPACE);
    g_autofree char *wanted = describe();
    return g_str_equal(left, wanted);
}

/* A visitor knows only what the cluster does, so it starts the pod as that is described there. */
static bool find_or_start(GError **error) {
    bool is_visitor = far_has_marker(pod.plan->id, FAR_VISITOR);
    if (!is_visitor && !was_left_running())
        return start_anew(error);
    g_autoptr(json_t) controller = kubectl_get(controller_kind(&pod), pod.name, error);
    bool is_stopped = controller_count(&pod, controller) == 0;
    if (!controller || (is_stopped && !is_visitor))
        return controller && start_anew(error);
    g_auto(Watch) watch = {0};
    return (!is_stopped ||
            kubectl_patch("statefulset", pod.name, "{\"spec\":{\"replicas\":1}}", error)) &&
           watch_start(&watch, ID_LABEL, pod.plan->id, error) &&
           pod_await(&pod, &watch, MAIN_CONTAINER, error);
}

/* Running */

static Fate explain(int status, GError **cause) {
    Fate fate = pod_explain(&pod, status, cause);
    aim_at(MAIN_CONTAINER);
    return fate;
}

/* It may have been restarted, which is not to be blamed for the next failure. */
static void on_connected(void) {
    static bool has_connected;
    g_autoptr(json_t) now =
        has_connected ? kubectl_get("pod", json_text(pod.made, "metadata name"), NULL) : NULL;
    has_connected = true;
    if (json_is_object(now))
        json_object_update(pod.made, now);
    if (*pod.plan->stack)
        stack_follow(site, &pod);
}

/* Its changes could not be fetched, so it goes on running; but its Job may end at any time. */
static void on_kept(void) {
    g_autoptr(GError) error = NULL;
    if (!claim_keep(pod.name, &error))
        warning_print("its files may go with its Job: %s", error->message);
}

static bool create(Site *given, GError **error) {
    const Plan *plan = given->keeper->plan;
    /* For what kubectl writes. */
    umask(077);
    site = given;
    pod = (Pod){plan, object_name(plan->id), .start = g_strdup(""),
                .is_throwaway = far_has_marker(plan->id, FAR_THROWAWAY)};
    if (!cluster_open(OWNER_AS_KNOWN, error) || !find_or_start(error))
        return false;
    aim_at(MAIN_CONTAINER);
    return far_link_open(site,
                         (FarPlace){&way, explain, pod_has_gate(&pod) ? GATE_BESIDE : GATE_HERE,
                                    .has_resident = true, on_connected,
                                    pod.is_throwaway ? on_kept : NULL},
                         error);
}

const Driver driver_kubernetes = {
    KUBERNETES_BACKEND,
    FAR_ABILITIES | ABILITY_STACKS,
    probe,
    FAR_HOOKS,
    .create = create,
    .change_network = far_link_change_network,
    .destroy = destroy,
    .remove = remove_objects,
    .list = list,
    .volumes = &claims_as_volumes,
};
