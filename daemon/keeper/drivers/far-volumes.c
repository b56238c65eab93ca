#include "daemon/keeper/drivers/far-volumes.h"

#include "common/base/error.h"
#include "common/base/names.h"
#include "common/wire/rows.h"

/* Anyone who shares a cluster's namespace may have written a row, which is to reach a terminal. */
static bool is_sound(const VolumeRow *row) {
    for (const char *const *user = row->workspaces; *user; user++)
        if (!name_check("workspace", *user, NULL))
            return false;
    return name_check("volume", row->name, NULL);
}

/* `users` gets those of the volume `name`, if there is one. */
static GVariant *list(const Driver *driver, const char *name, char **users, GError **error) {
    g_auto(GVariantBuilder) found = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    if (driver->volumes && !driver->volumes->list(&found, error))
        return NULL;
    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_builder_end(&found));
    GVariantBuilder sound = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH_CHILD (each, all) {
        g_auto(VolumeRow) row = volume_row_read(each);
        if (is_sound(&row))
            g_variant_builder_add_value(&sound, each);
        if (!*users && g_str_equal(row.name, name))
            *users = g_strjoinv(", ", (char **)row.workspaces);
    }
    return g_variant_ref_sink(g_variant_builder_end(&sound));
}

static bool create(const Driver *driver, const char *name, const char *users, GError **error) {
    if (!driver->volumes)
        return fail(error, ERROR_NOT_SUPPORTED, "the back end %s has no volumes", driver->name);
    return users ? fail(error, ERROR_EXISTS, "a volume '%s' already exists", name)
                 : driver->volumes->create(name, error);
}

static bool remove_unused(const Driver *driver, const char *name, const char *users,
                          GError **error) {
    if (!users)
        return fail(error, ERROR_NOT_FOUND, "there is no volume '%s' on %s", name, driver->name) ||
               hint(error, "cordon volume ls --backend %s lists yours.", driver->name);
    if (*users)
        return fail_volume_in_use(name, users, error);
    return driver->volumes->remove(name, error);
}

GVariant *far_volumes_do(const Driver *driver, const char *verb, const char *name, GError **error) {
    g_autofree char *users = NULL;
    g_autoptr(GVariant) rows = list(driver, name, &users, error);
    if (!rows || g_str_equal(verb, "list"))
        return g_steal_pointer(&rows);
    return name_check("volume", name, error) &&
                   (g_str_equal(verb, "create") ? create : remove_unused)(driver, name, users,
                                                                          error)
               ? g_steal_pointer(&rows)
               : NULL;
}
