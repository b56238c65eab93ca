#include "daemon/keeper/drivers/kubernetes-claims.h"

#include "common/base/path.h"
#include "common/wire/rows.h"
#include "daemon/keeper/drivers/far-copy.h"

static bool create_volume(const char *volume, GError **error) {
    g_autoptr(json_t) claim = volume_claim_object(volume);
    g_autoptr(json_t) made = kubectl_create(claim, error);
    return made != NULL;
}

/* A full quota would refuse even a claim that exists. A stack's members make theirs at one time. */
static bool find_or_create_volume(const PlanMount *mount, GError **error) {
    g_autofree char *volume = g_path_get_basename(mount->source);
    g_autofree char *name = volume_claim_name(volume);
    g_autoptr(json_t) found = kubectl_get("pvc", name, error);
    return found && (!json_is_null(found) || create_volume(volume, error) ||
                     kubectl_forgive("(AlreadyExists)", error));
}

/* A claim is never changed, and a workspace whose claim has gone must not start as if new. */
bool claims_make(Pod *pod, const json_t *job, bool is_new, bool may_be_new, GError **error) {
    g_autoptr(json_t) own = claim_object(pod, job);
    json_decref(pod->claim);
    pod->claim = is_new ? json_null() : kubectl_get("pvc", pod->name, error);
    if (json_is_null(pod->claim) && !may_be_new)
        return fail(error, ERROR_NOT_FOUND, "its claim %s has been deleted", pod->name) ||
               hint(error, "Make it anew with --force, or remove it.");
    if (json_is_null(pod->claim))
        pod->claim = kubectl_create(own, error);
    FOR_EACH (PlanMount, mount, pod->plan->mounts)
        if (pod->claim && mount_is_named_volume(mount) && !find_or_create_volume(mount, error))
            return false;
    return pod->claim != NULL;
}

bool claim_keep(const char *name, GError **error) {
    return kubectl_patch("pvc", name, "{\"metadata\":{\"ownerReferences\":null}}", error) ||
           kubectl_forgive("(NotFound)", error);
}

/* The runtime would make the way to a mount point as root. */
static bool add_folders(GStrvBuilder *pairs, const Plan *plan, const PlanMount *mount,
                        GError **error) {
    g_autofree char *place = mount_place(mount);
    g_autofree char *parent = g_path_get_dirname(mount->destination);
    const PlanMount *around = plan_mount_showing(plan, VIEW_OWNER, parent);
    g_strv_builder_add_many(pairs, "any", place, NULL);
    if (!around || !mount_is_stored(around))
        return true;
    /* Another workspace could put a link there. */
    if (mount_is_named_volume(around))
        return fail(error, ERROR_REFUSED, "cannot mount at %s, which is in a named volume",
                    mount->destination);
    g_autofree char *arounds = mount_place(around);
    g_autofree char *point = path_rebase(mount->destination, around->destination, arounds);
    g_strv_builder_add_many(pairs, "any", point, NULL);
    return true;
}

static char *place_in_store(const Plan *plan, const PlanMount *mount) {
    return mount_is_stored(mount) ? mount_place(mount) : NULL;
}

bool claims_furnish(const Installer *installer, GError **error) {
    const Plan *plan = installer->plan;
    g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
    g_strv_builder_add_many(pairs, "any", STORE GATE_STATE_DIR, NULL);
    FOR_EACH (PlanMount, mount, plan->mounts)
        if (mount_is_stored(mount) && !add_folders(pairs, plan, mount, error))
            return false;
    return installer_make(installer, pairs, error) &&
           far_copy_send_read_only(plan, installer->guest, place_in_store, error);
}

/* Named volumes */

/* By the cluster's objects, so also those that are stopped, or that another machine made. */
static GStrv find_users(const json_t *objects, const char *claim) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    FOR_EACH_JSON (controller, objects)
        FOR_EACH_JSON (volume, json_at(controller, "spec template spec volumes"))
            if (g_str_equal(json_text(volume, "persistentVolumeClaim claimName"), claim))
                g_strv_builder_add(names, json_text(controller, "metadata annotations " NAME_NOTE));
    return g_strv_builder_end(names);
}

static bool list_volumes(GVariantBuilder *rows, GError **error) {
    g_autoptr(json_t) all =
        cluster_open(OWNER_AS_KNOWN, error)
            ? kubectl_select("pvc,statefulsets,jobs", OWNER_LABEL, cluster.owner, error)
            : NULL;
    FOR_EACH_JSON (each, json_at(all, "items")) {
        const char *volume = json_text(each, "metadata annotations " VOLUME_NOTE);
        g_autofree char *claim = volume_claim_name(volume);
        if (!g_str_equal(json_text(each, "metadata name"), claim))
            continue;
        g_auto(GStrv) users = find_users(json_at(all, "items"), claim);
        VolumeRow row = {.name = volume, .workspaces = (const char *const *)users};
        g_variant_builder_add_value(rows, volume_row_pack(&row));
    }
    return all != NULL;
}

static bool remove_volume(const char *volume, GError **error) {
    g_autofree char *claim = volume_claim_name(volume);
    return kubectl_delete("pvc", claim, error);
}

const DriverVolumes claims_as_volumes = {list_volumes, create_volume, remove_volume};
