#include "daemon/keeper/drivers/kubernetes-manifest.h"

#include "common/base/path.h"
#include "common/plan/service-rules.h"
#include "common/plan/tool-request.h"
#include "common/wire/resident.h"

/* Most workspaces are idle most of the time, so each reserves only this part of its limits. */
enum { LIMIT_PER_REQUEST = 64, THROWAWAY_LEASE_SECONDS = 600 };

char *object_name(const char *id) {
    return g_strconcat("cordon-", id, NULL);
}

static char *short_digest(const char *text) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strndup(digest, 16);
}

char *pod_stack(const Pod *pod) {
    g_autofree char *both = g_strconcat(cluster.owner, " ", pod->plan->stack, NULL);
    return short_digest(both);
}

char *pod_start_file(const Pod *pod) {
    return g_strconcat(RESIDENT_DIR "/start-", pod->start, NULL);
}

/* A read-only copy is apart from a writable one, so no command has ever written in it. */
static char *mount_key(const PlanMount *mount) {
    g_autofree char *last = g_path_get_basename(mount->source);
    g_autofree char *digest = short_digest(mount->kind == MOUNT_HOST ? mount->source : last);
    return g_strconcat(mount->kind == MOUNT_HOST && mount->read_only ? "read-only-" : "files-",
                       digest, NULL);
}

char *mount_place(const PlanMount *mount) {
    g_autofree char *key = mount_key(mount);
    return mount_is_named_volume(mount) ? g_strdup_printf(VOLUMES_STORE "/%s/%s", key, key)
                                        : g_strconcat(STORE "/", key, NULL);
}

static json_t *owners_labels(void) {
    return json_pack("{ss,ss}", "app.kubernetes.io/managed-by", "cordon", OWNER_LABEL,
                     cluster.owner);
}

static json_t *metadata(const Pod *pod, const char *name) {
    const Plan *plan = pod->plan;
    json_t *labels = owners_labels();
    g_auto(PlanNetwork) network = plan_network_read(plan->network);
    g_autofree char *stack = pod_stack(pod);
    json_object_set_new(labels, ID_LABEL, json_string(plan->id));
    if (*plan->stack)
        json_object_set_new(labels, STACK_LABEL, json_string(stack));
    return json_pack("{ss*,so,s{ss,ss,ss,ss,ss}}", "name", name, "labels", labels, "annotations",
                     NAME_NOTE, plan->name, IMAGE_NOTE, plan->image, WORKDIR_NOTE, plan->workdir,
                     NETWORK_NOTE, network.mode, START_NOTE, pod->start);
}

static json_t *object(const char *version, const char *kind, json_t *about, json_t *spec) {
    return json_pack("{ss,ss,so,so}", "apiVersion", version, "kind", kind, "metadata", about,
                     "spec", spec);
}

static json_t *amounts(double cpus, guint64 memory) {
    return json_pack("{so,so}", "cpu", json_sprintf("%.0fm", MAX(cpus * 1000, 1)), "memory",
                     json_sprintf("%" G_GUINT64_FORMAT, memory));
}

/* The root is read-only, so that no command changes what a later `kubectl exec` runs. */
static json_t *container(const Pod *pod, const char *name, json_t *command, Limits limits) {
    return json_pack("{ss,ss,ss,so,ss,ss,s[],s{so,so},s{sb,sb,s{s[s]}}}", "name", name, "image",
                     pod->plan->image, "imagePullPolicy", "IfNotPresent", "command", command,
                     "workingDir", "/", "terminationMessagePolicy", "FallbackToLogsOnError",
                     "volumeMounts", "resources", "limits", amounts(limits.cpus, limits.memory),
                     "requests",
                     amounts(limits.cpus / LIMIT_PER_REQUEST, limits.memory / LIMIT_PER_REQUEST),
                     "securityContext", "allowPrivilegeEscalation", false, "readOnlyRootFilesystem",
                     true, "capabilities", "drop", "ALL");
}

/* `part` may be NULL, for the whole volume. */
static void add_mount(json_t *to, const char *volume, const char *part, const char *path,
                      bool read_only) {
    json_array_append_new(json_at(to, "volumeMounts"),
                          json_pack("{ss,ss*,ss,sb}", "name", volume, "subPath", part, "mountPath",
                                    path, "readOnly", read_only));
}

char *volume_claim_name(const char *volume) {
    g_autofree char *digest = short_digest(volume);
    return g_strdup_printf("cordon-%s-volume-%s", cluster.owner, digest);
}

static json_t *claim_volume(const char *name, const char *claim_name) {
    return json_pack("{ss,s{ss}}", "name", name, "persistentVolumeClaim", "claimName", claim_name);
}

static bool has_named(const json_t *array, const char *path, const char *name) {
    FOR_EACH_JSON (each, array)
        if (g_str_equal(json_text(each, path), name))
            return true;
    return false;
}

static void add_files(const Pod *pod, json_t *volumes, json_t *install, json_t *workspace) {
    FOR_EACH (PlanMount, mount, pod->plan->mounts) {
        if (!mount_is_stored(mount))
            continue;
        g_autofree char *key = mount_key(mount);
        add_mount(workspace, mount_is_named_volume(mount) ? key : "store", key, mount->destination,
                  mount->read_only);
        if (!mount_is_named_volume(mount) || has_named(volumes, "name", key))
            continue;
        g_autofree char *name = g_path_get_basename(mount->source);
        g_autofree char *its_claim = volume_claim_name(name);
        g_autofree char *place = g_strconcat(VOLUMES_STORE "/", key, NULL);
        json_array_append_new(volumes, claim_volume(key, its_claim));
        add_mount(install, key, NULL, place, false);
    }
}

static void add_from_store(json_t *to, const char *path, bool read_only) {
    add_mount(to, "store", path + 1, path, read_only);
}

/* /dev/shm outlasts a container, and if it could fill the memory, none could start again. */
static void add_system(const Plan *plan, json_t *volumes, json_t *workspace) {
    static const char *const scratch[][2] = {
        {"tmp", "/tmp"}, {"var-tmp", "/var/tmp"}, {"run", "/run"}, {"shm", "/dev/shm"}};
    for (size_t i = 0; i < G_N_ELEMENTS(scratch); i++) {
        json_t *kind = g_str_equal(scratch[i][0], "shm")
                           ? json_pack("{ss,so}", "medium", "Memory", "sizeLimit",
                                       json_sprintf("%" G_GUINT64_FORMAT, plan->limits.memory / 2))
                           : json_object();
        json_array_append_new(volumes,
                              json_pack("{ss,so}", "name", scratch[i][0], "emptyDir", kind));
        add_mount(workspace, scratch[i][0], NULL, scratch[i][1], false);
    }
    for (const char *const *path = ARGV((RESIDENT_DIR), HOST_DIR, FAR_ETC_FILES); *path; path++)
        add_from_store(workspace, *path, true);
    add_from_store(workspace, RESIDENT_SERVICE_DIR, false);
    if (*plan->stack)
        add_from_store(workspace, "/etc/hosts", false);
}

/* The volume mount that shows the folder above `path`; or NULL. */
static const json_t *find_around(const json_t *mounts, const char *path) {
    const json_t *around = NULL;
    FOR_EACH_JSON (mount, mounts)
        if (!g_str_equal(path, json_text(mount, "mountPath")) &&
            path_is_within(path, json_text(mount, "mountPath")) &&
            strlen(json_text(mount, "mountPath")) > strlen(json_text(around, "mountPath")))
            around = mount;
    return around;
}

/* A runtime follows links on the way to a mount point. A command that could put one there would
 * have its own files mounted over the guest when the container next starts, outside the network's
 * boundary. So each folder on the way is a mount point too, which cannot be renamed. */
static void pin_folders(json_t *workspace) {
    const json_t *mounts = json_at(workspace, "volumeMounts");
    FOR_EACH_JSON (mount, mounts) {
        g_autofree char *parent = g_path_get_dirname(json_text(mount, "mountPath"));
        const json_t *around = find_around(mounts, parent);
        if (!around || has_named(mounts, "mountPath", parent))
            continue;
        g_autofree char *part = g_build_filename(
            json_text(around, "subPath"), path_below(parent, json_text(around, "mountPath")), NULL);
        add_mount(workspace, json_text(around, "name"), part, parent,
                  json_is_true(json_at(around, "readOnly")));
    }
}

static json_t *runtimes_filter(void) {
    return json_pack("{ss}", "type", "RuntimeDefault");
}

static json_t *gate_container(const Pod *pod) {
    g_auto(GStrv) argv = own_program(pod->plan, LIBEXEC_DIR "/cordon-gate");
    json_t *command = json_array();
    for (char **word = argv; *word; word++)
        json_array_append_new(command, json_string(*word));
    json_array_append_new(command, json_string("beside"));
    json_array_append_new(command, json_string(GATE_STATE_DIR "/settings"));
    json_t *gate =
        container(pod, GATE_CONTAINER, command, (Limits){.cpus = 0.5, .memory = 256 * MIB});
    json_object_set_new(json_at(gate, "securityContext"), "seccompProfile", runtimes_filter());
    add_from_store(gate, HOST_DIR, true);
    add_from_store(gate, GATE_STATE_DIR, false);
    return gate;
}

/* KEY[=VALUE][:EFFECT] */
static json_t *tolerations(const Spec *settings) {
    json_t *list = json_array();
    FOR_EACH (GVariant, entry, settings->values[KEY_KUBE_TOLERATIONS]) {
        g_auto(GStrv) halves = g_strsplit(g_variant_get_string(entry, NULL), ":", 2);
        g_auto(GStrv) pair = g_strsplit(halves[0], "=", 2);
        json_array_append_new(list, json_pack("{ss,ss,ss*,ss*}", "key", pair[0], "operator",
                                              pair[1] ? "Equal" : "Exists", "value", pair[1],
                                              "effect", halves[1]));
    }
    return list;
}

/* The guest is a copy of this machine's. */
static json_t *node_selector(const Spec *settings) {
    json_t *labels = json_pack("{ss}", "kubernetes.io/os", "linux");
#ifdef ARCHITECTURE
    json_object_set_new(labels, "kubernetes.io/arch", json_string(ARCHITECTURE));
#endif
    FOR_EACH (GVariant, entry, settings->values[KEY_KUBE_NODE_SELECTOR]) {
        g_auto(GStrv) pair = g_strsplit(g_variant_get_string(entry, NULL), "=", 2);
        json_object_set_new(labels, pair[0], json_string(pair[1]));
    }
    return labels;
}

static json_t *selector(const char *label, const char *value) {
    return json_pack("{s{ss}}", "matchLabels", label, value);
}

/* A stack's members share a claim, which can be on only one node. NULL for any other pod. */
static json_t *affinity(const Pod *pod) {
    g_autofree char *stack = pod_stack(pod);
    return *pod->plan->stack
               ? json_pack("{s{s[{so,ss}]}}", "podAffinity",
                           "requiredDuringSchedulingIgnoredDuringExecution", "labelSelector",
                           selector(STACK_LABEL, stack), "topologyKey", "kubernetes.io/hostname")
               : NULL;
}

static json_t *identity(const Pod *pod) {
    json_int_t uid = far_ids().uid;
    json_int_t gid = far_ids().gid;
    return json_pack("{sb,sI,sI,sI,ss,so*}", "runAsNonRoot", true, "runAsUser", uid, "runAsGroup",
                     gid, "fsGroup", gid, "fsGroupChangePolicy", "OnRootMismatch", "seccompProfile",
                     pod->boundary == BOUNDARY_NAMESPACE ? NULL : runtimes_filter());
}

static json_t *resident_command(const Pod *pod) {
    double idle = pod->plan->idle_timeout;
    double lease = idle > 0 ? CLAMP(idle, GUESTS_SILENCE_SECONDS, THROWAWAY_LEASE_SECONDS)
                            : THROWAWAY_LEASE_SECONDS;
    return json_pack("[ssso]", RESIDENT_GUEST, "reside",
                     pod->boundary == BOUNDARY_NAMESPACE ? "own" : "shared",
                     json_sprintf("%.0f", pod->is_throwaway ? lease : 0));
}

/* Kubernetes cannot hold a container until a file is there, and the guest has yet to arrive. So the
 * image's bash does the waiting. A pod that finds the file at once has no keeper to prove its
 * boundary, and its policy may come into force later than it does, so it waits for that instead. */
static json_t *install_command(const Pod *pod) {
    g_autofree char *start = pod_start_file(pod);
    json_t *command = json_pack("[ssssso]", "timeout", "3600", "bash", "-c",
                                "[ -e $0 ] && exec \"$@\"; until [ -e $0 ]; do sleep 0.1; done",
                                json_sprintf(STORE "%s", start));
    json_t *check =
        pod->boundary != BOUNDARY_POLICY
            ? json_pack("[s]", "true")
            : json_pack("[ssssss]", STORE RESIDENT_GUEST, "expect", "closed",
                        "$(KUBERNETES_SERVICE_HOST)", "$(KUBERNETES_SERVICE_PORT)", "3600");
    json_array_extend(command, check);
    json_decref(check);
    return command;
}

static json_t *pod_spec(const Pod *pod) {
    const Spec *settings = cluster.settings;
    json_t *install = container(pod, INSTALL_CONTAINER, install_command(pod), pod->plan->limits);
    json_t *workspace = container(pod, MAIN_CONTAINER, resident_command(pod), pod->plan->limits);
    json_t *volumes = json_pack("[o]", claim_volume("store", pod->name));
    add_mount(install, "store", NULL, STORE, false);
    add_system(pod->plan, volumes, workspace);
    add_files(pod, volumes, install, workspace);
    if (pod->boundary == BOUNDARY_NAMESPACE)
        pin_folders(workspace);
    return json_pack(
        "{s[o],s[oo*],so,so,sb,sb,ss,si,ss*,so,so,so*}", "initContainers", install, "containers",
        workspace, pod_has_gate(pod) ? gate_container(pod) : NULL, "volumes", volumes,
        "securityContext", identity(pod), "automountServiceAccountToken", false,
        "enableServiceLinks", false, "restartPolicy", pod->is_throwaway ? "OnFailure" : "Always",
        "terminationGracePeriodSeconds", SERVICE_STOP_SECONDS + 2, "runtimeClassName",
        spec_text(settings, KEY_KUBE_RUNTIME_CLASS), "tolerations", tolerations(settings),
        "nodeSelector", node_selector(settings), "affinity", affinity(pod));
}

json_t *pod_object(const Pod *pod) {
    return object("v1", "Pod", metadata(pod, pod->name), pod_spec(pod));
}

/* Neither runs two pods on one claim. A Job that has ended deletes itself, and
 * until it has started it ends at its first failure. */
json_t *controller_object(const Pod *pod) {
    json_t *template = json_pack("{so,so}", "metadata", metadata(pod, NULL), "spec", pod_spec(pod));
    json_t *about = metadata(pod, pod->name);
    if (pod->is_throwaway)
        return object("batch/v1", "Job", about,
                      json_pack("{ss,si,si,so}", "podReplacementPolicy", "Failed", "backoffLimit",
                                0, "ttlSecondsAfterFinished", 0, "template", template));
    return object("apps/v1", "StatefulSet", about,
                  json_pack("{si,ss,ss,si,s{ss},so,so}", "replicas", 1, "serviceName", pod->name,
                            "podManagementPolicy", "Parallel", "revisionHistoryLimit", 0,
                            "updateStrategy", "type", "OnDelete", "selector",
                            selector(ID_LABEL, pod->plan->id), "template", template));
}

static json_t *claim(json_t *about) {
    const Spec *settings = cluster.settings;
    return object("v1", "PersistentVolumeClaim", about,
                  json_pack("{s[s],ss*,s{s{so}}}", "accessModes", "ReadWriteOnce",
                            "storageClassName", spec_text(settings, KEY_KUBE_STORAGE_CLASS),
                            "resources", "requests", "storage",
                            json_sprintf("%.0f", spec_number(settings, KEY_KUBE_STORAGE_SIZE))));
}

/* The cluster deletes the object when that owner has gone. */
static void set_owner(json_t *about, const char *version, const char *kind, const json_t *owner) {
    json_object_set_new(about, "ownerReferences",
                        json_pack("[{ss,ss,ss,ss}]", "apiVersion", version, "kind", kind, "name",
                                  json_text(owner, "metadata name"), "uid",
                                  json_text(owner, "metadata uid")));
}

json_t *claim_object(const Pod *pod, const json_t *job) {
    json_t *about = metadata(pod, pod->name);
    if (job)
        set_owner(about, "batch/v1", "Job", job);
    return claim(about);
}

json_t *volume_claim_object(const char *volume) {
    g_autofree char *name = volume_claim_name(volume);
    return claim(json_pack("{ss,so,s{ss}}", "name", name, "labels", owners_labels(), "annotations",
                           VOLUME_NOTE, volume));
}

static json_t *members_rules(const Pod *pod, const char *direction) {
    g_autofree char *stack = pod_stack(pod);
    return *pod->plan->stack
               ? json_pack("[{s[{so}]}]", direction, "podSelector", selector(STACK_LABEL, stack))
               : json_array();
}

/* It belongs to the claim, which the cluster keeps for as long as a pod uses it. So it also covers
 * a pod that replaces this one, and goes only after the last has. */
json_t *policy_object(const Pod *pod, bool is_open) {
    json_t *about = metadata(pod, pod->name);
    set_owner(about, "v1", "PersistentVolumeClaim", pod->claim);
    return object("networking.k8s.io/v1", "NetworkPolicy", about,
                  json_pack("{so,s[ss],so,so}", "podSelector", selector(ID_LABEL, pod->plan->id),
                            "policyTypes", "Ingress", "Egress", "ingress",
                            members_rules(pod, "from"), "egress",
                            is_open ? json_pack("[{}]") : members_rules(pod, "to")));
}

char *pod_digest(const Pod *pod) {
    const Plan *plan = pod->plan;
    Pod any_start = *pod;
    any_start.start = "";
    g_autoptr(json_t) spec = pod_spec(&any_start);
    g_autofree char *text = json_dumps(spec, JSON_COMPACT);
    g_autofree char *variables = g_strjoinv("\n", plan->environment);
    g_autofree char *all =
        g_strdup_printf("%s\n%s\n%s\n%s\n%s\n%d %d " CORDON_VERSION, text, variables,
                        plan->service_command, plan->restart, plan->health_check,
                        network_is_private(plan->network), network_is_gated(plan->network));
    return short_digest(all);
}
