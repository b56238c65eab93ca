#include "common/plan/plan-network.h"

#include "common/base/error.h"
#include "common/base/variant.h"
#include "common/spec/net-rule.h"

/* Above the ports that the kernel hands out. */
enum { FIRST_CREDENTIAL_PORT = 61001, RULES_MAX = 4096 };

const char *network_mode_of(const Spec *spec) {
    return !spec_has(spec, KEY_NETWORK_MODE) && spec_has(spec, KEY_ALLOW)
               ? "allowlist"
               : spec_text(spec, KEY_NETWORK_MODE);
}

static bool mode_is_gated(const char *mode) {
    return g_str_equal(mode, "internet") || g_str_equal(mode, "allowlist");
}

bool network_is_private(GVariant *network) {
    return !g_str_equal(dict_string(network, "mode"), "host");
}

bool network_is_gated(GVariant *network) {
    return mode_is_gated(dict_string(network, "mode"));
}

bool network_can_become(GVariant *running, GVariant *wanted) {
    g_autoptr(GVariant) present_keys = g_variant_lookup_value(running, "credentials", NULL);
    g_autoptr(GVariant) wanted_keys = g_variant_lookup_value(wanted, "credentials", NULL);
    return network_is_private(running) == network_is_private(wanted) &&
           network_is_gated(running) == network_is_gated(wanted) &&
           g_variant_equal(present_keys, wanted_keys);
}

static bool check_mode(const Spec *spec, const Policy *policy, const char *mode, GError **error) {
    static const KeyId needing_a_gate[] = {KEY_ALLOW, KEY_DENY, KEY_PUBLISH, KEY_HOST_PORTS,
                                           KEY_CREDENTIALS};
    bool host = g_str_equal(mode, "host");
    for (size_t i = 0; i < G_N_ELEMENTS(needing_a_gate); i++) {
        KeyId id = needing_a_gate[i];
        if (spec_has(spec, id) && (host || (keys[id].kind == KIND_RULES && !mode_is_gated(mode))))
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "%s can have no effect while network.mode is %s", keys[id].name, mode) ||
                   hint(error, "Choose the mode internet or allowlist, or do without it.");
    }
    if (host && policy->network.deny[0])
        return fail(error, ERROR_REFUSED,
                    "network.mode: host would lift the administrator's deny rules") ||
               hint(error, "Use internet, with allow and host-ports for what is local.");
    return true;
}

static bool put_rules(GVariantBuilder *network, const char *key, const char *const *written,
                      const Policy *policy, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (; *written; written++)
        if (!lists_expand(policy->lists, *written, true, builder, error))
            return false;
    g_auto(GStrv) rules = g_strv_builder_end(builder);
    if (g_strv_length(rules) > RULES_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "%s has more than %d rules with its lists", key,
                    RULES_MAX);
    dict_add(network, key, "^as", rules);
    return true;
}

static bool check_ports(const char *const *published, const char *const *host_ports,
                        GError **error) {
    for (; *published; published++) {
        Publication publication;
        if (!publication_parse(*published, &publication, NULL))
            continue;
        g_autofree char *inside = g_strdup_printf("%u", publication.port);
        if (g_strv_contains(host_ports, inside))
            return fail(error, ERROR_INVALID_ARGUMENT, "port %s is in both publish and host-ports",
                        inside) ||
                   hint(error,
                        "Inside, a port is either the workspace's own server or the host's.");
    }
    return true;
}

static GVariant *plan_credentials(const Spec *spec) {
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    guint32 port = FIRST_CREDENTIAL_PORT;
    FOR_EACH (GVariant, entry, spec->values[KEY_CREDENTIALS]) {
        GVariantBuilder credential = DICT_BUILDER;
        FOR_EACH_CHILD (field, entry) {
            const char *name = NULL;
            const char *text = NULL;
            g_variant_get(field, "{&s&s}", &name, &text);
            dict_add(&credential, name, "s", text);
        }
        dict_add(&credential, "port", "u", port++);
        g_variant_builder_add(&list, "a{sv}", &credential);
    }
    return g_variant_builder_end(&list);
}

GVariant *network_plan(const Spec *spec, const Policy *policy, GError **error) {
    const NetworkPolicy *site = &policy->network;
    const char *mode = network_mode_of(spec);
    g_autofree const char **allow = spec_strings(spec, KEY_ALLOW);
    g_autofree const char **deny = spec_strings(spec, KEY_DENY);
    g_autofree const char **published = spec_strings(spec, KEY_PUBLISH);
    g_autofree const char **host_ports = spec_strings(spec, KEY_HOST_PORTS);
    g_auto(GVariantBuilder) network = DICT_BUILDER;
    if (!check_mode(spec, policy, mode, error) || !check_ports(published, host_ports, error) ||
        !put_rules(&network, "allow", allow, policy, error) ||
        !put_rules(&network, "deny", deny, policy, error) ||
        !put_rules(&network, "admin-deny", (const char *const *)site->deny, policy, error) ||
        !put_rules(&network, "public-domains", (const char *const *)site->public_domains, policy,
                   error) ||
        !put_rules(&network, "no-proxy", (const char *const *)site->no_proxy, policy, error))
        return NULL;
    dict_add(&network, "mode", "s", mode);
    dict_add(&network, "publish", "^as", published);
    dict_add(&network, "host-ports", "^as", host_ports);
    dict_put(&network, "credentials", plan_credentials(spec));
    dict_add(&network, "ca-bundle", "s", site->ca_bundle ? site->ca_bundle : "");
    dict_add(&network, "proxy-host", "s", site->proxy_host ? site->proxy_host : "");
    dict_add(&network, "proxy-port", "u", site->proxy_port);
    dict_add(&network, "proxy-login", "s", site->proxy_login ? site->proxy_login : "");
    return g_variant_ref_sink(g_variant_builder_end(&network));
}

GStrv network_add_variables(GVariant *network, GStrv environment) {
    static const char *const bundle_names[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                                               "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"};
    for (size_t i = 0; *dict_string(network, "ca-bundle") && i < G_N_ELEMENTS(bundle_names); i++)
        environment = g_environ_setenv(environment, bundle_names[i], INSIDE_CA_BUNDLE, false);
    g_autoptr(GVariant) credentials = g_variant_lookup_value(network, "credentials", NULL);
    FOR_EACH_CHILD (credential, credentials) {
        g_autofree char *path = NULL;
        g_uri_split(dict_string(credential, "upstream"), G_URI_FLAGS_ENCODED, NULL, NULL, NULL,
                    NULL, &path, NULL, NULL, NULL);
        g_autofree char *url =
            g_strdup_printf("http://127.0.0.1:%.0f%s", dict_number(credential, "port"), path);
        environment = g_environ_setenv(environment, dict_string(credential, "url-env"), url, true);
        if (*dict_string(credential, "key-env"))
            environment = g_environ_setenv(environment, dict_string(credential, "key-env"),
                                           "cordon-placeholder", true);
    }
    return environment;
}

char *credential_id(GVariant *credential) {
    return g_strdup_printf("key-%.0f", dict_number(credential, "port"));
}
