#include "common/spec/net-rule.h"
#include "common/base/text-file.h"
#include "common/base/text.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/names.h"

enum { LABEL_MAX = 63, V4_BITS = 32, V6_BITS = 128 };

static bool is_number(const char *label) {
    bool hexadecimal = g_str_has_prefix(label, "0x");
    const char *digits = label + (hexadecimal ? strlen("0x") : 0);
    return !digits[strspn(digits, hexadecimal ? G_CSET_DIGITS "abcdef" : G_CSET_DIGITS)];
}

char *host_name_normalize(const char *name) {
    g_autofree char *lower =
        g_ascii_strdown(name, (gssize)strlen(name) - g_str_has_suffix(name, "."));
    if (!*lower || strlen(lower) > HOST_NAME_LENGTH_MAX)
        return NULL;
    for (const char *label = lower;;) {
        size_t length = strspn(label, G_CSET_a_2_z G_CSET_DIGITS "-_");
        if (length == 0 || length > LABEL_MAX || (label[length] && label[length] != '.'))
            return NULL;
        /* With a number last, some program would read it as an address. */
        if (!label[length])
            return is_number(label) || *lower == '-' ? NULL : g_steal_pointer(&lower);
        label += length + 1;
    }
}

char *endpoint_format(const char *host, unsigned port) {
    if (port == 0)
        return g_strdup(host);
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

bool port_parse(const char *text, unsigned *port, GError **error) {
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, PORT_MAX, &number, NULL))
        return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not a port from 1 to %d", text,
                    PORT_MAX);
    *port = number;
    return true;
}

/* Cuts the port and any brackets off `text`, in place. */
static bool split_port(char *text, unsigned *port, GError **error) {
    char *colon = strrchr(text, ':');
    if (colon && (colon == strchr(text, ':') || colon[-1] == ']')) {
        *colon = '\0';
        if (!port_parse(colon + 1, port, error))
            return false;
    }
    size_t length = strlen(text);
    if (length >= 2 && text[0] == '[' && text[length - 1] == ']') {
        memmove(text, text + 1, length - 2);
        text[length - 2] = '\0';
    }
    return true;
}

static char *parse_range(const char *text, Rule *rule) {
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    if (!parts[0] || !address_parse(parts[0], &rule->range))
        return NULL;
    unsigned width = strchr(parts[0], ':') ? V6_BITS : V4_BITS;
    guint64 bits = width;
    if (parts[1] && !g_ascii_string_to_unsigned(parts[1], 10, 0, width, &bits, NULL))
        return NULL;
    rule->kind = RULE_RANGE;
    rule->bits = V6_BITS - width + bits;
    for (unsigned bit = rule->bits; bit < V6_BITS; bit++)
        rule->range.s6_addr[bit / 8] &= ~(0x80U >> (bit % 8));
    g_autofree char *address = address_format(&rule->range);
    unsigned shown = rule->bits - (address_is_v4(&rule->range) ? V6_BITS - V4_BITS : 0);
    return rule->bits == V6_BITS ? g_strdup(address) : g_strdup_printf("%s/%u", address, shown);
}

static char *parse_name(const char *text, Rule *rule) {
    if (g_str_equal(text, "*")) {
        rule->kind = RULE_DOMAIN;
        return g_strdup(text);
    }
    const char *prefix = g_str_has_prefix(text, "*.") ? "*." : *text == '.' ? "." : "";
    rule->kind = *prefix == '*' ? RULE_SUBDOMAINS : *prefix ? RULE_DOMAIN : RULE_EXACT;
    g_autofree char *ascii =
        strlen(text) < sizeof rule->text ? g_hostname_to_ascii(text + strlen(prefix)) : NULL;
    g_autofree char *host = ascii ? host_name_normalize(ascii) : NULL;
    if (!host)
        return NULL;
    g_strlcpy(rule->host, host, sizeof rule->host);
    return g_strconcat(prefix, host, NULL);
}

bool rule_parse(const char *text, Rule *rule, GError **error) {
    *rule = (Rule){0};
    g_autofree char *target = g_strstrip(g_ascii_strdown(text, -1));
    if (*target == '@') {
        rule->kind = RULE_LIST;
        g_strlcpy(rule->text, target, sizeof rule->text);
        return name_check("list", target + 1, error);
    }
    if (strstr(target, "://"))
        return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is a URL", text) ||
               hint(error, "A rule names only a host, and perhaps a port.");
    if (!split_port(target, &rule->port, error))
        return false;
    g_autofree char *normal = parse_range(target, rule);
    if (!normal && !(normal = parse_name(target, rule)))
        return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not a rule", text) ||
               hint(error, "Write host, *.host, .host, an address or a CIDR, each with an optional "
                           ":port, or @list.");
    g_autofree char *whole = endpoint_format(normal, rule->port);
    g_strlcpy(rule->text, whole, sizeof rule->text);
    return true;
}

static bool matches_port(const Rule *rule, unsigned port) {
    return rule->port == 0 || port == 0 || rule->port == port;
}

bool rule_matches_name(const Rule *rule, const char *name, unsigned port) {
    if (rule->kind > RULE_DOMAIN || !matches_port(rule, port) ||
        !g_str_has_suffix(name, rule->host))
        return false;
    size_t before = strlen(name) - strlen(rule->host);
    if (before == 0)
        return rule->kind != RULE_SUBDOMAINS;
    return rule->kind != RULE_EXACT && (!*rule->host || name[before - 1] == '.');
}

bool rule_matches_address(const Rule *rule, const Address *address, unsigned port) {
    Address target = address_is_v4(&rule->range) ? address_target(address) : *address;
    /* ::/0 means all of IPv6, not the IPv4 that is mapped into it. */
    return rule->kind == RULE_RANGE && matches_port(rule, port) &&
           address_is_v4(&target) == address_is_v4(&rule->range) &&
           address_in_range(&target, &rule->range, rule->bits);
}

bool publication_parse(const char *text, Publication *publication, GError **error) {
    *publication = (Publication){0};
    g_autofree char *host = g_strstrip(g_strdup(text));
    char *last = strrchr(host, ':');
    if (!port_parse(last ? last + 1 : host, &publication->port, error))
        return hint(error,
                    "Write PORT, HOST_PORT:PORT, ADDRESS:HOST_PORT:PORT or " PUBLISH_AUTO ".");
    if (last)
        *last = '\0';
    if (!strchr(host, ':'))
        return port_parse(host, &publication->host_port, error);
    publication->has_address = true;
    return split_port(host, &publication->host_port, error) &&
           ((publication->host_port && address_parse(host, &publication->address)) ||
            fail(error, ERROR_INVALID_ARGUMENT,
                 "'%s' is not ADDRESS:HOST_PORT:PORT; IPv6 needs brackets", text));
}

char *publication_format(const Publication *publication) {
    if (!publication->has_address)
        return g_strdup_printf("%u:%u", publication->host_port, publication->port);
    g_autofree char *address = address_format(&publication->address);
    g_autofree char *host = endpoint_format(address, publication->host_port);
    return g_strdup_printf("%s:%u", host, publication->port);
}

static char *normalize_url(const char *url, bool may_be_plain, GError **error) {
    enum { URL_MAX = 1024 };
    g_autoptr(GUri) uri =
        strlen(url) > URL_MAX ? NULL : g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *written = uri ? g_uri_get_host(uri) : NULL;
    g_autofree char *host = !written                            ? NULL
                            : g_hostname_is_ip_address(written) ? g_strdup(written)
                                                                : host_name_normalize(written);
    bool is_plain = host && may_be_plain && g_str_equal(g_uri_get_scheme(uri), "http");
    if (!host || !(is_plain || g_str_equal(g_uri_get_scheme(uri), "https")) ||
        g_uri_get_userinfo(uri) || g_uri_get_query(uri) || g_uri_get_fragment(uri)) {
        error_set(
            error, ERROR_INVALID_ARGUMENT,
            "an upstream is an https URL such as https://api.example.com, with no user or query");
        return NULL;
    }
    g_autoptr(GString) path = g_string_new(g_uri_get_path(uri));
    while (g_str_has_suffix(path->str, "/"))
        g_string_truncate(path, path->len - 1);
    int port = g_uri_get_port(uri);
    return g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, host,
                      port == (is_plain ? HTTP_PORT : HTTPS_PORT) ? -1 : port, path->str, NULL,
                      NULL);
}

char *upstream_normalize(const char *url, GError **error) {
    return normalize_url(url, false, error);
}

char *own_upstream_normalize(const char *url, GError **error) {
    return normalize_url(url, true, error);
}

enum { LIST_RULES_MAX = 1024 };

GHashTable *lists_load(const char *const *folders, GError **error) {
    g_autoptr(GHashTable) lists = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (; *folders; folders++) {
        g_autoptr(GDir) folder = g_dir_open(*folders, 0, NULL);
        for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
            g_autofree char *path = g_build_filename(*folders, name, NULL);
            g_autofree char *key = g_strconcat("@", name, NULL);
            g_autofree char *bytes = NULL;
            size_t size = 0;
            if (!name_check("list", name, NULL) || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
                continue;
            if (!g_file_get_contents(path, &bytes, &size, error))
                return NULL;
            g_hash_table_insert(lists, g_ascii_strdown(key, -1), text_from_bytes(bytes, size));
        }
    }
    return g_steal_pointer(&lists);
}

static bool add_lines(const char *name, const char *text, GStrvBuilder *rules, GError **error) {
    g_auto(GStrv) lines = text_lines(text);
    for (size_t i = 0, count = 0; lines[i]; i++) {
        Rule rule;
        lines[i][strcspn(lines[i], "#")] = '\0';
        if (!*g_strstrip(lines[i]))
            continue;
        if (strstr(lines[i], "\uFFFD"))
            return fail(error, ERROR_INVALID_ARGUMENT, "line %zu of the list %s is not UTF-8 text",
                        i + 1, name) ||
                   hint(error, "Save the file as UTF-8.");
        if (!rule_parse(lines[i], &rule, error))
            return context(error, "line %zu of the list %s", i + 1, name);
        if (rule.kind == RULE_LIST || ++count > LIST_RULES_MAX)
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "line %zu of the list %s: a list holds up to %d rules, and no other list",
                        i + 1, name, LIST_RULES_MAX);
        g_strv_builder_add(rules, rule.text);
    }
    return true;
}

bool lists_expand(GHashTable *lists, const char *rule, bool must_exist, GStrvBuilder *rules,
                  GError **error) {
    const char *text = lists ? g_hash_table_lookup(lists, rule) : NULL;
    if (text)
        return add_lines(rule, text, rules, error);
    if (*rule == '@' && must_exist)
        return fail(error, ERROR_NOT_FOUND, "there is no list %s", rule) ||
               hint(error, "Lists are files in ~/" USER_CONFIG_DIR "/lists, " SYSTEM_LISTS_DIR
                           " and " SHIPPED_LISTS_DIR ".");
    g_strv_builder_add(rules, rule);
    return true;
}
