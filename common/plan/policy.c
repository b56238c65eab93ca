#include "common/plan/policy.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/quantity.h"
#include "common/base/settings.h"
#include "common/spec/spec-value.h"

static const char *const policy_keys[] = {
    "allowed-mount-roots",
    "allowed-toolchain-roots",
    "default-image",
    "allowed-images",
    "allow-sudo",
    "require-limits",
    "ceilings.workspace.cpus",
    "ceilings.workspace.memory",
    "ceilings.workspace.tasks",
    "ceilings.user.cpus",
    "ceilings.user.memory",
    "ceilings.user.tasks",
    "ceilings.user.workspaces",
    "ceilings.user.images",
    "ceilings.user.image-space",
    "network.deny",
    "network.public-domains",
    "network.extra-cas",
    "network.proxy.url",
    "network.proxy.credentials-file",
    "network.proxy.no-proxy",
    NULL,
};

Policy *policy_new_default(void) {
    Policy *policy = g_new0(Policy, 1);
    policy->mount_roots = g_strsplit("~ /srv /opt /mnt /media /tmp /var/tmp", " ", -1);
    policy->toolchain_roots = g_strsplit("/nix/store /home/linuxbrew/.linuxbrew", " ", -1);
    policy->default_image = g_strdup("host");
    policy->require_limits = true;
    policy->user_workspaces = 1024;
    policy->user_images = 16;
    policy->user_image_space = 32 * GIB;
    policy->network = (NetworkPolicy){g_new0(char *, 1), g_new0(char *, 1), g_new0(char *, 1)};
    return policy;
}

void policy_free(Policy *policy) {
    if (!policy)
        return;
    g_strfreev(policy->mount_roots);
    g_strfreev(policy->toolchain_roots);
    g_free(policy->default_image);
    g_strfreev(policy->allowed_images);
    network_policy_clear(&policy->network);
    g_clear_pointer(&policy->lists, g_hash_table_unref);
    g_clear_pointer(&policy->images, g_variant_unref);
    g_free(policy);
}

static bool read_roots(const YamlNode *node, GStrv *roots, bool in_home, GError **error) {
    if (!yaml_read_list(node, roots, error))
        return false;
    for (char **root = *roots; *root; root++)
        if (in_home ? **root != '/' && !path_is_within(*root, "~") : !path_is_normal(*root))
            return fail(error, ERROR_INVALID_ARGUMENT, "'%s' %s", *root,
                        in_home ? "starts with neither / nor ~/" : "is not a canonical path");
    return true;
}

/* Reads the node as a value of `key`, into a variable of the type that `format` names. */
static bool read_as(const Key *key, const YamlNode *node, const char *format, void *variable,
                    GError **error) {
    g_autoptr(GVariant) input = g_variant_ref_sink(yaml_to_variant(node));
    g_autoptr(GVariant) value = NULL;
    if (!value_parse(key, input, &value, error))
        return false;
    if (g_str_equal(format, "b"))
        *(bool *)variable = g_variant_get_boolean(value);
    else
        g_variant_get(value, format, variable);
    return true;
}

static bool read_ceiling(const char *key, const YamlNode *node, Policy *policy, GError **error) {
    static const Key count = {.kind = KIND_COUNT, .maximum = 100000};
    Limits *limits = g_str_has_prefix(key, "ceilings.user.") ? &policy->user_ceiling
                                                             : &policy->workspace_ceiling;
    if (g_str_has_suffix(key, ".cpus"))
        return read_as(&keys[KEY_CPUS], node, "d", &limits->cpus, error);
    if (g_str_has_suffix(key, ".memory"))
        return read_as(&keys[KEY_MEMORY], node, "t", &limits->memory, error);
    if (g_str_has_suffix(key, ".tasks"))
        return read_as(&keys[KEY_TASKS], node, "t", &limits->tasks, error);
    if (g_str_has_suffix(key, ".images"))
        return read_as(&count, node, "t", &policy->user_images, error);
    if (g_str_has_suffix(key, ".image-space"))
        return read_as(&keys[KEY_MEMORY], node, "t", &policy->user_image_space, error);
    return read_as(&count, node, "t", &policy->user_workspaces, error);
}

static bool read_setting(const char *key, const YamlNode *node, Policy *policy, GError **error) {
    static const Key toggle = {.kind = KIND_SWITCH};
    if (g_str_equal(key, "allowed-mount-roots"))
        return read_roots(node, &policy->mount_roots, true, error);
    if (g_str_equal(key, "allowed-toolchain-roots"))
        return read_roots(node, &policy->toolchain_roots, false, error);
    if (g_str_equal(key, "allowed-images"))
        return yaml_read_list(node, &policy->allowed_images, error);
    if (g_str_equal(key, "allow-sudo"))
        return read_as(&toggle, node, "b", &policy->allow_sudo, error);
    if (g_str_equal(key, "require-limits"))
        return read_as(&toggle, node, "b", &policy->require_limits, error);
    if (g_str_equal(key, "default-image")) {
        g_clear_pointer(&policy->default_image, g_free);
        return read_as(&keys[KEY_IMAGE], node, "s", &policy->default_image, error);
    }
    if (g_str_has_prefix(key, "network.")) {
        g_auto(GStrv) values = NULL;
        return yaml_read_list(node, &values, error) &&
               network_policy_set(&policy->network, key, values, error);
    }
    return read_ceiling(key, node, policy, error);
}

static bool on_setting(const char *key, const YamlNode *node, unsigned *line, void *policy,
                       GError **error) {
    /* YAML reads a lone ~ as null, but here it is the home. */
    if (node->kind == NODE_NULL &&
        !(g_str_equal(key, "allowed-mount-roots") && g_str_equal(node->text, "~")))
        return true;
    *line = node->line;
    return read_setting(key, node, policy, error) || context(error, "%s", key);
}

/* Workspaces would connect directly, while the file reads as if they could not. */
static bool check_proxy_has_url(const char *path, const NetworkPolicy *network, GError **error) {
    if (network->proxy_host || !(network->proxy_login || network->no_proxy[0]))
        return true;
    return fail(error, ERROR_INVALID_ARGUMENT, "%s: network.proxy.%s needs network.proxy.url", path,
                network->proxy_login ? "credentials-file" : "no-proxy") ||
           hint(error, "Add the url, or take out the whole section proxy to connect directly.");
}

Policy *policy_from_yaml(const char *path, const YamlNode *root, GError **error) {
    g_autoptr(Policy) policy = policy_new_default();
    return settings_walk(path, root, policy_keys, on_setting, policy, error) &&
                   check_proxy_has_url(path, &policy->network, error)
               ? g_steal_pointer(&policy)
               : NULL;
}

/* Such a link may lead to a disk that is not mounted yet, and the defaults would lift its
 * limits. */
static bool check_no_broken_link(const char *missing, GError **error) {
    g_autofree char *path = g_strdup(missing);
    while (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) && strrchr(path, '/'))
        *strrchr(path, '/') = '\0';
    return !g_file_test(path, G_FILE_TEST_IS_SYMLINK) || g_file_test(path, G_FILE_TEST_EXISTS) ||
           fail(error, ERROR_FAILED, "%s is a link that leads nowhere", path) ||
           hint(error, "Put back what it names, or remove it to have the defaults.");
}

/* The defaults would lift every bound in a file that was meant to be this one. */
static bool check_no_near_miss(const char *missing, GError **error) {
    static const char *const names[] = {"cordond.yml", "cordon.yaml", "cordon.yml"};
    g_autofree char *folder = g_path_get_dirname(missing);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return fail(error, ERROR_INVALID_ARGUMENT, "Cordon does not read %s", path) ||
                   hint(error, "Move it to %s.", missing);
    }
    return true;
}

Policy *policy_load(const char *path, GError **error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(YamlNode) root = yaml_load(path, &failure);
    if (root)
        return policy_from_yaml(path, root, error);
    if (g_error_matches(failure, CORDON_ERROR, ERROR_NOT_FOUND))
        return check_no_broken_link(path, error) && check_no_near_miss(path, error)
                   ? policy_new_default()
                   : NULL;
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}
