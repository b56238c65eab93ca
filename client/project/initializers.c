#include "client/project/initializers.h"

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/base/settings.h"
#include "common/plan/plan-network.h"
#include "common/spec/spec-entry.h"

enum { INSTALL, READY, TIMEOUT, SUDO, NEEDS, PATH, ENV, ALLOW, FIELD_COUNT };
static const char *const field_names[] = {"install", "ready", "timeout",       "sudo", "needs",
                                          "path",    "env",   "network.allow", NULL};
#define DEFAULT_TIMEOUT "600"

typedef struct {
    Layers *layers;
    const Spec *all;
    GStrv folders;
    const char *project, *home;
    char *workdir;
    GHashTable *seen; /* of whether it is finished, by name */
} Resolver;

static bool on_field(const char *key, const YamlNode *value, unsigned *line, void *data,
                     GError **error) {
    const YamlNode **fields = data;
    size_t field = 0;
    while (!g_str_equal(field_names[field], key))
        field++;
    fields[field] = value->kind == NODE_NULL ? NULL : value;
    return field >= NEEDS || value->text ||
           fail(error, ERROR_INVALID_ARGUMENT, "%s must be one value", key);
}

static char *find_file(const Resolver *resolver, const char *name, GError **error) {
    for (char **folder = resolver->folders; *folder; folder++) {
        g_autofree char *path = g_strconcat(*folder, "/", name, ".yaml", NULL);
        if (access(path, F_OK) == 0)
            return g_steal_pointer(&path);
    }
    g_autofree char *joined = g_strjoinv(", ", resolver->folders);
    error_set(error, ERROR_NOT_FOUND, "there is no initializer '%s'", name);
    error_add_hint(error, "Put %s.yaml in one of: %s.", name, joined);
    return NULL;
}

static bool add_wishes(const Resolver *resolver, const YamlNode **fields, Spec *layer,
                       GError **error) {
    g_autoptr(Spec) wanted = spec_new();
    g_auto(GStrv) folders = g_new0(char *, 1);
    if ((fields[ENV] &&
         !spec_set(wanted, keys[KEY_ENV].name, yaml_to_variant(fields[ENV]), error)) ||
        (fields[ALLOW] &&
         !spec_set(wanted, keys[KEY_ALLOW].name, yaml_to_variant(fields[ALLOW]), error)) ||
        (fields[PATH] && !yaml_read_list(fields[PATH], &folders, error)))
        return false;
    /* Rules would turn the mode internet into an allow list, and have no effect in the others. */
    spec_unset(wanted, KEY_NETWORK_MODE);
    if (!g_str_equal(network_mode_of(resolver->all), "allowlist"))
        spec_unset(wanted, KEY_ALLOW);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = path_expand(*folder, resolver->home, resolver->workdir);
        if (!spec_set_text(wanted, KEY_TOOLCHAIN_PATH, path, error))
            return false;
    }
    /* The user's own variables win. */
    for (guint i = wanted->values[KEY_ENV]->len; i-- > 0;)
        if (layers_origin(resolver->layers, KEY_ENV,
                          spec_entry(wanted->values[KEY_ENV]->pdata[i]).source))
            spec_remove(wanted, KEY_ENV, wanted->values[KEY_ENV]->pdata[i]);
    return spec_merge(layer, wanted, error);
}

static bool check_sudo(const Resolver *resolver, const YamlNode *field, GError **error) {
    bool needs_sudo = false;
    if (field && !parse_switch(field->text, &needs_sudo, error))
        return false;
    return !needs_sudo || spec_switch(resolver->all, KEY_SUDO) ||
           spec_switch(resolver->all, KEY_SUDO_IF_ALLOWED) ||
           fail(error, ERROR_REFUSED, "it installs with sudo") ||
           hint(error, "Set sandbox.sudo: true, on an imported image.");
}

static bool resolve(Resolver *resolver, const char *name, Spec *layer, GError **error) {
    void *is_finished = NULL;
    if (g_hash_table_lookup_extended(resolver->seen, name, NULL, &is_finished))
        return is_finished ||
               fail(error, ERROR_INVALID_ARGUMENT, "the initializer %s needs itself", name);
    if (g_hash_table_size(resolver->seen) >= keys[KEY_INITIALIZER_STEPS].maximum)
        return fail(error, ERROR_LIMIT_EXCEEDED, "there are over %g initializers",
                    keys[KEY_INITIALIZER_STEPS].maximum);
    g_hash_table_insert(resolver->seen, g_strdup(name), NULL);
    g_autofree char *path =
        name_check("initializer", name, error) ? find_file(resolver, name, error) : NULL;
    /* Whoever names it, a file of the project's needs the same approval as the project file. */
    if (path && resolver->project && path_is_within(path, resolver->project))
        layer = resolver->layers->specs[LAYER_FILE];
    g_autoptr(YamlNode) root = path ? yaml_load(path, error) : NULL;
    const YamlNode *fields[FIELD_COUNT] = {NULL};
    g_auto(GStrv) needs = g_new0(char *, 1);
    if (!root || !settings_walk(path, root, field_names, on_field, fields, error))
        return false;
    if ((fields[NEEDS] && !yaml_read_list(fields[NEEDS], &needs, error)) ||
        !check_sudo(resolver, fields[SUDO], error) || !add_wishes(resolver, fields, layer, error))
        return context(error, "%s", path);
    for (char **needed = needs; *needed; needed++)
        if (!resolve(resolver, *needed, layer, error))
            return context(error, "%s", path);
    g_hash_table_insert(resolver->seen, g_strdup(name), GINT_TO_POINTER(true));
    GVariant *step = g_variant_new_parsed(
        "{'name': %s, 'install': %s, 'ready': %s, 'timeout': %s}", name,
        fields[INSTALL] ? fields[INSTALL]->text : "", fields[READY] ? fields[READY]->text : "",
        fields[TIMEOUT] ? fields[TIMEOUT]->text : DEFAULT_TIMEOUT);
    return spec_set(resolver->layers->specs[LAYER_FOUND], keys[KEY_INITIALIZER_STEPS].name, step,
                    error) ||
           context(error, "%s", path);
}

bool initializers_resolve(Layers *layers, const char *project, const Account *caller,
                          const Account *owner, GError **error) {
    g_autoptr(Spec) all = layers_merge(layers, LAYER_COUNT, error);
    /* An archive's are written out already. */
    if (!all || spec_has(all, KEY_INITIALIZER_STEPS))
        return all != NULL;
    g_autofree char *projects = g_build_filename(project, ".cordon/initializers", NULL);
    g_autofree char *users = g_build_filename(caller->home, USER_CONFIG_DIR, "initializers", NULL);
    g_autofree char *workdir = path_expand(spec_text(all, KEY_MOUNT_AT), owner->home, owner->home);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char *folders[] = {projects, users, (char *)own_path(DATA_DIR "/initializers"), NULL};
    Resolver resolver = {layers, all, folders + !project, project, owner->home, workdir, seen};
    for (Layer layer = 0; layer < LAYER_FOUND; layer++) {
        g_autofree const char **names = spec_strings(layers->specs[layer], KEY_INITIALIZERS);
        for (size_t i = 0; names[i]; i++)
            if (!resolve(&resolver, names[i], layers->specs[layer], error))
                return false;
    }
    return true;
}
