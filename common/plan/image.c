#include "common/plan/image.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/names.h"
#include "common/base/variant.h"

char *image_path(const char *name, const char *file) {
    return g_build_filename(IMAGES_DIR, name, file, NULL);
}

GVariant *images_load(void) {
    GVariantBuilder images = DICT_BUILDER;
    g_autoptr(GDir) folder = g_dir_open(IMAGES_DIR, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = image_path(name, "record");
        g_autoptr(GVariant) stored = variant_load(path, G_VARIANT_TYPE_VARDICT, NULL);
        g_auto(ImageRecord) record = image_record_read(stored);
        if (record.version == IMAGE_VERSION && name_check("image", name, NULL))
            dict_put(&images, name, stored);
    }
    return g_variant_ref_sink(g_variant_builder_end(&images));
}

static bool exists(const Policy *policy, const char *name) {
    return g_str_equal(name, HOST_IMAGE) || (policy->images && dict_has(policy->images, name));
}

bool image_is_allowed(const Policy *policy, const char *name) {
    return !policy->allowed_images ||
           g_strv_contains((const char *const *)policy->allowed_images, name);
}

const char *image_name_of(const Spec *spec, const Policy *policy) {
    const char *named = spec_text(spec, KEY_IMAGE);
    return !named || (g_str_equal(named, KLANGK_IMAGE) && !exists(policy, named))
               ? policy->default_image
               : named;
}

static bool hint_at_images(const Policy *policy, GError **error) {
    g_autoptr(GString) names =
        g_string_new(image_is_allowed(policy, HOST_IMAGE) ? ", " HOST_IMAGE : "");
    if (policy->images)
        FOR_EACH_CHILD (entry, policy->images) {
            const char *name = NULL;
            g_variant_get_child(entry, 0, "&s", &name);
            if (image_is_allowed(policy, name))
                g_string_append_printf(names, ", %s", name);
        }
    return hint(error, "The images that you can use: %s.",
                names->len ? names->str + strlen(", ") : "none");
}

static bool plan_sudo(Plan *plan, const Spec *spec, const Policy *policy, GError **error) {
    bool is_asked = spec_switch(spec, KEY_SUDO);
    bool has_image = plan_has_image(plan);
    bool is_roots = account_is_for_roots_projects(plan->owner);
    if (is_asked && !policy->allow_sudo)
        return fail(error, ERROR_REFUSED,
                    "sandbox.sudo: this machine does not allow sudo in workspaces") ||
               hint(error, "An administrator can set allow-sudo: true in " POLICY_FILE ".");
    if (is_asked && !has_image)
        return fail(error, ERROR_REFUSED,
                    "sandbox.sudo cannot work on the image host, which is this machine's own "
                    "system") ||
               hint(error, "Set workspace.image to an imported one; cordon image ls lists them.");
    if (is_asked && is_roots)
        return fail(error, ERROR_NOT_SUPPORTED,
                    "sandbox.sudo needs a project that an ordinary user owns");
    plan->sudo_is_implied = !spec_has(spec, KEY_SUDO) && spec_switch(spec, KEY_SUDO_IF_ALLOWED) &&
                            policy->allow_sudo && has_image && !is_roots;
    plan->sudo = is_asked || plan->sudo_is_implied;
    return true;
}

bool plan_image(Plan *plan, const Spec *spec, const Policy *policy, GError **error) {
    const char *name = image_name_of(spec, policy);
    if (!image_is_allowed(policy, name))
        return fail(error, ERROR_REFUSED, "workspace.image: '%s' is not an allowed image", name) ||
               hint_at_images(policy, error) ||
               hint(error, "An administrator can add it to allowed-images in " POLICY_FILE ".");
    if (!exists(policy, name) && !policy->has_no_daemon)
        return fail(error, ERROR_NOT_SUPPORTED, "workspace.image: there is no image '%s'", name) ||
               hint_at_images(policy, error) ||
               hint(error, "An administrator can add one with cordon image import.");
    plan->image = g_strdup(name);
    g_autoptr(GVariant) stored =
        policy->images ? g_variant_lookup_value(policy->images, name, G_VARIANT_TYPE_VARDICT)
                       : NULL;
    g_auto(ImageRecord) record = image_record_read(stored);
    plan->image_environment = g_strdupv((char **)record.environment);
    return plan_sudo(plan, spec, policy, error);
}
