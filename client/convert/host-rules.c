#include "client/convert/host-rules.h"

#include "common/spec/net-rule.h"

#define WILDCARDS "*?"

/* Cordon spells **.host as .host. */
static const char *respell(const char *pattern) {
    return pattern + (g_str_has_prefix(pattern, "**.") ? strlen("**") : 0);
}

/* The last wildcard, if it is one that no rule of Cordon's can have. */
static const char *find_inner_wildcard(const char *pattern) {
    const char *last = NULL;
    for (const char *at = pattern; (at = strpbrk(at, WILDCARDS)); at++)
        last = at;
    return last == pattern && *last == '*' && strchr(".:", last[1]) ? NULL : last;
}

static bool parse(Conversion *conversion, Setting setting, const char *pattern, Rule *rule) {
    if (*pattern != '@' && rule_parse(respell(pattern), rule, NULL) && rule->kind != RULE_LIST)
        return true;
    setting_refuse(conversion, setting, "'%s' is not a host, or *.host, with an optional :port",
                   pattern);
    return false;
}

void host_deny(Conversion *conversion, Setting setting, const char *pattern) {
    const char *wildcard = find_inner_wildcard(respell(pattern));
    const char *domain = wildcard ? strchr(wildcard, '.') : NULL;
    g_autofree char *broader = g_strconcat("*", domain, NULL);
    Rule rule;
    if (wildcard && !domain) {
        setting_note(conversion, setting, NOTE_WIDER, "a rule can have a * only at its start");
    } else if (parse(conversion, setting, wildcard ? broader : pattern, &rule)) {
        setting_carry(conversion, setting, KEY_DENY, rule.text);
        if (wildcard)
            setting_note(conversion, setting, NOTE_LEFT_OUT,
                         "a rule can have a * only at its start, so all of %s is denied", broader);
    }
}

static bool is_loopback(const Rule *rule) {
    if (rule->kind == RULE_EXACT)
        return g_str_equal(rule->host, "localhost");
    return rule->kind == RULE_RANGE && (IN6_ARE_ADDR_EQUAL(&rule->range, &loopbacks[0]) ||
                                        IN6_ARE_ADDR_EQUAL(&rule->range, &loopbacks[1]));
}

/* network.deny does not cover host-ports, and its * covers only names. In the original a denial
 * covers both. */
static bool is_denied(const Conversion *conversion, const Rule *allowed) {
    FOR_EACH (GVariant, entry, conversion->spec->values[KEY_DENY]) {
        const char *text = g_variant_get_string(entry, NULL);
        Rule denied;
        if ((*text != '*' && !is_loopback(allowed)) || !rule_parse(text, &denied, NULL) ||
            (denied.port && allowed->port && denied.port != allowed->port))
            continue;
        if ((denied.kind == RULE_DOMAIN && !*denied.host) ||
            (is_loopback(allowed) &&
             (is_loopback(&denied) || rule_matches_address(&denied, &loopbacks[0], 0))))
            return true;
    }
    return false;
}

void host_allow(Conversion *conversion, Setting setting, const char *pattern) {
    Rule rule;
    if (find_inner_wildcard(respell(pattern))) {
        setting_note(conversion, setting, NOTE_LEFT_OUT,
                     "a rule can have a * only at its start; list the hosts in network.allow");
        return;
    }
    if (!parse(conversion, setting, pattern, &rule))
        return;
    g_autofree char *port = g_strdup_printf("%u", rule.port);
    if (pattern[strspn(pattern, " \t\r\n\f\v")] == '.' || strchr(pattern, '/'))
        setting_note(conversion, setting, NOTE_LEFT_OUT,
                     "it matches no host in the original; in network.allow it would");
    else if ((is_loopback(&rule) || rule.kind == RULE_RANGE) && is_denied(conversion, &rule))
        setting_note(conversion, setting, NOTE_LEFT_OUT, "a denial covers it");
    else if (!is_loopback(&rule))
        setting_carry(conversion, setting, KEY_ALLOW, rule.text);
    else if (rule.port)
        setting_carry(conversion, setting, KEY_HOST_PORTS, port);
    else
        setting_note(conversion, setting, NOTE_LEFT_OUT,
                     "a workspace has its own loopback; network.host-ports opens the host's");
}

void hosts_close_the_rest(Conversion *conversion, Setting setting) {
    bool has_rules = spec_has(conversion->spec, KEY_ALLOW) || spec_has(conversion->spec, KEY_DENY);
    setting_carry(conversion, setting, KEY_NETWORK_MODE, has_rules ? "allowlist" : "none");
}
