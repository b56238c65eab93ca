#include "client/create/agent-keys.h"

#include "common/base/address.h"
#include "common/base/error.h"
#include "common/base/path.h"
#include "common/carry/harmless.h"
#include "common/plan/plan-network.h"
#include "common/spec/net-rule.h"
#include "common/wire/bus-names.h"

typedef struct {
    const Draft *draft;
    const CarryRow *row;
    const Spec *spec;
    Spec *found;
    GVariant *secrets; /* a(ss) of name and upstream, once they have been asked for */
    GPtrArray *copies; /* of the row's settings, once they have been read */
} Search;

/* In the order in which they are tried. */
typedef enum { EXPORTED, SECRET_BY_NAME, SECRET_BY_UPSTREAM, NO_KEY, SOURCE_COUNT } Source;

static const char *first_exported(char *const *names) {
    for (; *names; names++)
        if (g_getenv(*names) && *g_getenv(*names))
            return *names;
    return NULL;
}

static bool reach_nothing(const char *path, void *data) {
    return false;
}

/* Sets `url` if the user's settings have that key. */
static bool read_setting(Search *search, const char *name, const char **url, GError **error) {
    const char *project = search->draft->project.folder;
    if (!search->copies) {
        search->copies = g_ptr_array_new_with_free_func((GDestroyNotify)copy_free);
        copies_make(&(Outside){search->draft->owner->home, project, environ, NULL, reach_nothing},
                    search->row, search->copies);
    }
    g_autofree char *start = g_strconcat(name, "\n", NULL);
    FOR_EACH (Copy, copy, search->copies)
        FOR_EACH (char, pair, copy->urls) {
            /* A file that is found by a wildcard applies only when the user picks it. */
            if (!g_str_has_prefix(pair, start) || strchr(copy->rule->file, '*'))
                continue;
            g_autofree char *real = path_resolve(copy->place.outside);
            if (project && path_is_within(real, project))
                return fail(error, ERROR_REFUSED,
                            "%s is in the project, so its %s cannot say where your key goes", real,
                            name) ||
                       hint(error, "Take it out there, and export the URL or use credentials.");
            *url = pair + strlen(start);
        }
    return true;
}

/* The upstream that the user has named, or else the profile's. */
static char *choose_upstream(Search *search, const KeyRule *key, bool *is_own, GError **error) {
    for (char **base = key->base; *base; base++) {
        const char *named = **base == '@' ? NULL : g_getenv(*base);
        if (**base == '@' && !read_setting(search, *base + 1, &named, error))
            return NULL;
        if (!named || !*named)
            continue;
        *is_own = true;
        char *url = own_upstream_normalize(named, error);
        if (!url)
            (void)context(error, **base == '@' ? "%s in your settings" : "$%s",
                          *base + (**base == '@'));
        return url;
    }
    return own_upstream_normalize(key->upstream, error);
}

/* `key_env` may be NULL. */
static bool has_entry(const Spec *spec, const char *url_env, const char *key_env) {
    for (const KeyId *id = credential_keys; *id != KEY_COUNT; id++)
        FOR_EACH (GVariant, value, spec->values[*id]) {
            g_auto(CredentialEntry) entry = credential_entry_read(value);
            if (g_str_equal(entry.url_env, url_env) &&
                (!key_env || g_str_equal(entry.key_env, key_env)))
                return true;
        }
    return false;
}

bool agent_key_is_served(const Spec *spec, const KeyRule *key) {
    return has_entry(spec, key->url_env, key->key_env);
}

static bool add_entry(const Search *search, const KeyRule *key, AgentKey entry, GError **error) {
    entry.header = key->header;
    entry.url_env = key->url_env;
    entry.key_env = key->key_env;
    return spec_set(search->found, keys[KEY_AGENT_KEYS].name, agent_key_pack(&entry), error) ||
           context(error, "the profile %s", search->row->name);
}

/* A secret is tied to its upstream. That may be the start of the URL that the agent wants, or, if
 * the secret has the profile's name and no variable says otherwise, the user's own gateway. */
static bool add_secret(Search *search, const KeyRule *key, const char *url, bool is_own_url,
                       Source source, GError **error) {
    if (!search->secrets) {
        g_autoptr(GVariant) reply = daemon_call(search->draft->workspace.bus, BUS_ROOT,
                                                INTERFACE_MANAGER, "ListSecrets", NO_OPTIONS, NULL);
        search->secrets = reply ? g_variant_get_child_value(reply, 0)
                                : g_variant_ref_sink(g_variant_new("a(ss)", NULL));
    }
    FOR_EACH_CHILD (secret, search->secrets) {
        const char *name = NULL;
        const char *tied = NULL;
        g_variant_get(secret, "(&s&s)", &name, &tied);
        bool is_named = g_strcmp0(name, key->secret) == 0;
        bool fits = *tied && path_is_within(url, tied);
        if (source == SECRET_BY_NAME ? !is_named : !fits || !key->takes_any_secret)
            continue;
        if (fits || (*tied && !is_own_url))
            return add_entry(search, key,
                             (AgentKey){.secret = name,
                                        .upstream = tied,
                                        .url_path = fits ? url + strlen(tied) : ""},
                             error);
        warning_print("the secret %s may not go to %s, so %s does not get it; cordon secret set %s "
                      "--upstream %s stores it for that",
                      name, url, search->row->name, name, url);
    }
    return true;
}

/* As for a model on the user's own machine. The agent then reaches that by itself. */
static bool add_bare_url(const Search *search, const KeyRule *key, const char *url,
                         GError **error) {
    g_autofree char *host = NULL;
    int port = -1;
    Address address;
    g_uri_split_network(url, G_URI_FLAGS_ENCODED, NULL, &host, &port, NULL);
    port = port > 0 ? port : g_str_has_prefix(url, "https:") ? HTTPS_PORT : HTTP_PORT;
    bool is_loopback = g_str_equal(host, "localhost") ||
                       (address_parse(host, &address) && address_class(&address) == ADDRESS_NEVER);
    const char *mode = network_mode_of(search->spec);
    g_autofree char *variable = g_strconcat(key->url_env, "=", url, NULL);
    g_autofree char *opening =
        is_loopback ? g_strdup_printf("%d", port) : endpoint_format(host, port);
    bool needs_opening =
        !g_str_equal(mode, "host") && (is_loopback || g_str_equal(mode, "allowlist"));
    return spec_set_text(search->found, KEY_ENV, variable, error) &&
           (!needs_opening ||
            spec_set_text(search->found, is_loopback ? KEY_HOST_PORTS : KEY_ALLOW, opening, error));
}

static bool try_source(Search *search, const KeyRule *key, Source source, GError **error) {
    bool is_own_url = false;
    const char *variable = first_exported(key->variables);
    g_autofree char *url = choose_upstream(search, key, &is_own_url, error);
    if (!url)
        return false;
    if (source == NO_KEY)
        return !is_own_url || add_bare_url(search, key, url, error);
    if (g_str_equal(network_mode_of(search->spec), "host")) {
        if (source == EXPORTED && variable)
            warning_print("$%s cannot be held outside while network.mode is host; choose another "
                          "mode, or let it in with --env %s",
                          variable, variable);
        return true;
    }
    if (source != EXPORTED)
        return add_secret(search, key, url, is_own_url, source, error);
    return !variable ||
           add_entry(search, key, (AgentKey){.variable = variable, .upstream = url}, error);
}

static bool any_key_is_set(const CarryRow *row, const Spec *spec, const KeyRule *key) {
    FOR_EACH (KeyRule, other, row->keys)
        if (g_str_equal(other->url_env, key->url_env) && spec_has_variable(spec, other->key_env))
            return true;
    return false;
}

/* The user's own settings come first: an entry of credentials, or a key that is let in. */
static bool is_settled(const Search *search, const KeyRule *key, Source source) {
    return (source != NO_KEY && any_key_is_set(search->row, search->spec, key)) ||
           has_entry(search->spec, key->url_env, NULL) ||
           has_entry(search->found, key->url_env, NULL) ||
           (source == NO_KEY && spec_has_variable(search->spec, key->url_env));
}

/* An entry of credentials need not name key-env, but without one an agent asks for a login. */
static bool add_missing_placeholder(const Search *search, const KeyRule *key, GError **error) {
    if (!has_entry(search->spec, key->url_env, "") ||
        any_key_is_set(search->row, search->spec, key) ||
        any_key_is_set(search->row, search->found, key))
        return true;
    g_autofree char *variable = g_strconcat(key->key_env, "=" PLACEHOLDER_KEY, NULL);
    return spec_set_text(search->found, KEY_ENV, variable, error);
}

bool agent_keys_find(const Draft *draft, const CarryRow *row, const Spec *spec, Spec *found,
                     GError **error) {
    Search search = {draft, row, spec, found};
    bool is_sound = true;
    for (Source source = 0; source < SOURCE_COUNT; source++)
        FOR_EACH (KeyRule, key, row->keys)
            is_sound = is_sound && (is_settled(&search, key, source) ||
                                    try_source(&search, key, source, error));
    FOR_EACH (KeyRule, key, row->keys)
        is_sound = is_sound && add_missing_placeholder(&search, key, error);
    g_clear_pointer(&search.secrets, g_variant_unref);
    g_clear_pointer(&search.copies, g_ptr_array_unref);
    return is_sound;
}

bool agent_keys_lend(const Remote *workspace, const WorkspaceProperties *properties,
                     GError **error) {
    g_autoptr(GVariant) entries =
        g_variant_lookup_value(properties->spec, keys[KEY_AGENT_KEYS].name, NULL);
    g_autoptr(Account) owner = entries ? account_lookup(properties->owner, NULL) : NULL;
    /* Another user's settings could name any of the caller's variables, and any server. */
    if (owner &&
        (owner->uid == geteuid() || (geteuid() == 0 && account_is_for_roots_projects(owner))))
        FOR_EACH_CHILD (each, entries) {
            g_auto(AgentKey) entry = agent_key_read(each);
            g_autofree char *value = *entry.variable ? g_strdup(g_getenv(entry.variable)) : NULL;
            g_autoptr(GVariant) reply =
                value ? daemon_call(
                            workspace->bus, workspace->path, INTERFACE_WORKSPACE, "LendKey",
                            g_variant_new("(s^aya{sv})", entry.variable, g_strstrip(value), NULL),
                            error)
                      : NULL;
            if (value && !reply)
                return context(error, "$%s", entry.variable);
        }
    return true;
}
