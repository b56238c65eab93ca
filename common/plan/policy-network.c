/* The network section of the administrator's file. */
#include <string.h>

#include "common/base/error.h"
#include "common/base/system-cas.h"
#include "common/base/text-file.h"
#include "common/base/text.h"
#include "common/plan/policy.h"
#include "common/spec/net-rule.h"

static bool set_rules(GStrv *rules, char **written, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (; *written; written++) {
        Rule rule;
        if (!rule_parse(*written, &rule, error))
            return false;
        g_strv_builder_add(builder, rule.text);
    }
    g_strfreev(*rules);
    *rules = g_strv_builder_end(builder);
    return true;
}

static char *read_text(const char *path, GError **error) {
    g_autofree char *bytes = NULL;
    size_t size = 0;
    if (!g_path_is_absolute(path))
        error_set(error, ERROR_INVALID_ARGUMENT, "'%s' is not an absolute path", path);
    else if (g_file_get_contents(path, &bytes, &size, error))
        return text_from_bytes(bytes, size);
    return NULL;
}

static bool set_ca_bundle(NetworkPolicy *network, char **paths, GError **error) {
    if (!*paths)
        return true;
    g_autofree char *system = system_cas_read(error);
    if (!system)
        return false;
    g_autoptr(GString) bundle = g_string_new(system);
    for (; *paths; paths++) {
        g_autofree char *text = read_text(*paths, error);
        const char *start = text ? strstr(text, CERTIFICATE_START) : NULL;
        if (!text)
            return false;
        /* Every workspace gets a copy. */
        if (!start || strstr(text, "PRIVATE KEY"))
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "%s must hold certificates in PEM form, and no key", *paths);
        g_string_append_printf(bundle, "\n%s", start);
    }
    network->ca_bundle = g_strdup(bundle->str);
    return true;
}

static bool set_proxy(NetworkPolicy *network, const char *url, GError **error) {
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    if (!uri || !g_str_equal(g_uri_get_scheme(uri), "http") || !g_uri_get_host(uri) ||
        !*g_uri_get_host(uri))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "expected a URL such as http://proxy.example.com:3128");
    if (g_uri_get_userinfo(uri))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "a password here could be read from inside workspaces") ||
               hint(error, "Put user:password in a file that only root can read, and name it in "
                           "credentials-file.");
    network->proxy_host = g_strdup(g_uri_get_host(uri));
    network->proxy_port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : HTTP_PORT;
    return true;
}

static bool set_proxy_login(NetworkPolicy *network, const char *path, GError **error) {
    g_autofree char *text = read_text(path, error);
    if (!text)
        return false;
    g_auto(GStrv) lines = text_lines(text);
    network->proxy_login = g_strdup(lines[0]);
    return (lines[0] && strchr(lines[0], ':') && !strstr(lines[0], "\uFFFD")) ||
           fail(error, ERROR_INVALID_ARGUMENT, "%s must hold user:password, in UTF-8", path);
}

bool network_policy_set(NetworkPolicy *network, const char *key, char **values, GError **error) {
    if (g_str_equal(key, "network.deny"))
        return set_rules(&network->deny, values, error);
    if (g_str_equal(key, "network.public-domains"))
        return set_rules(&network->public_domains, values, error);
    if (g_str_equal(key, "network.proxy.no-proxy"))
        return set_rules(&network->no_proxy, values, error);
    if (g_str_equal(key, "network.extra-cas"))
        return set_ca_bundle(network, values, error);
    if (g_strv_length(values) != 1)
        return fail(error, ERROR_INVALID_ARGUMENT, "expected one value");
    return (g_str_equal(key, "network.proxy.url") ? set_proxy : set_proxy_login)(network, values[0],
                                                                                 error);
}

void network_policy_clear(NetworkPolicy *network) {
    g_strfreev(network->deny);
    g_strfreev(network->public_domains);
    g_strfreev(network->no_proxy);
    g_free(network->ca_bundle);
    g_free(network->proxy_host);
    g_free(network->proxy_login);
}
