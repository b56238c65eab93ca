#include "client/create/profiles.h"

#include "client/create/agent-keys.h"
#include "client/create/logins.h"
#include "client/terminal/browser.h"
#include "common/base/error.h"
#include "common/carry/table.h"
#include "common/plan/plan-network.h"
#include "common/plan/remedy.h"

static const CarryRow *find_profile(const GPtrArray *table, const char *name, GError **error) {
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(1, NULL, true);
    FOR_EACH (CarryRow, row, table) {
        if (row->agent[0] && g_str_equal(row->name, name))
            return row;
        if (row->agent[0])
            g_ptr_array_add(known, row->name);
    }
    g_autofree char *joined = g_strjoinv(", ", (char **)known->pdata);
    error_set(error, ERROR_INVALID_ARGUMENT, "sandbox.agents: there is no profile '%s'", name);
    error_add_hint(error, "There are %s. Add your own in ~/.config/cordon/carry.yaml.", joined);
    return NULL;
}

static const CarryRow *profile_of_program(const GPtrArray *table, const char *program) {
    g_autofree char *name = g_path_get_basename(program);
    FOR_EACH (CarryRow, row, table)
        if (g_strv_contains((const char *const *)row->agent, name))
            return row;
    return NULL;
}

bool profiles_choose(Draft *draft, const GPtrArray *table, GError **error) {
    Spec **specs = draft->layers.specs;
    bool is_off = false;
    for (Layer layer = LAYER_COUNT; layer-- > 0;) {
        g_autofree const char **names = spec_strings(specs[layer], KEY_AGENTS);
        is_off = is_off || g_strv_contains(names, "none");
        for (size_t i = 0; names[i] && !is_off; i++)
            if (!find_profile(table, names[i], error))
                return false;
        if (is_off)
            spec_unset(specs[layer], KEY_AGENTS);
    }
    const CarryRow *own =
        draft->program && !is_off ? profile_of_program(table, draft->program) : NULL;
    bool can_have_it = !(draft->lacking & ABILITY_GATE);
    if (own && !can_have_it)
        warning_print("the profile %s needs the gate, which this back end lacks here, so the agent "
                      "has neither your key nor your set-up",
                      own->name);
    return !own || !can_have_it || spec_set_text(specs[LAYER_FOUND], KEY_AGENTS, own->name, error);
}

void profiles_say_how_to_resume(const Draft *draft, char *const *flags) {
    g_autofree const char **names = spec_strings(draft->spec, KEY_AGENTS);
    const CarryRow *row = names[0] ? profile_of_program(draft->table, draft->program) : NULL;
    if (!row || !row->resume || !g_strv_contains(names, row->name))
        return;
    if (!spec_has(draft->spec, KEY_KEPT_HOME)) {
        message_print("the session cannot be resumed, since --fresh keeps no home");
        return;
    }
    g_autoptr(GString) line = g_string_new("to resume inside: cordon run");
    for (; *flags; flags++) {
        g_autofree char *word = remedy_quote(*flags);
        if (!g_str_equal(word, "--"))
            g_string_append_printf(line, " %s", word);
    }
    g_autofree char *program = remedy_quote(draft->program);
    g_string_append_printf(line, " -- %s %s", program, row->resume);
    message_print(line->str);
}

static bool add_variables(const Spec *spec, Spec *found, char *const *variables, GError **error) {
    for (; *variables; variables++) {
        g_autofree char *name = g_strndup(*variables, strcspn(*variables, "="));
        if (!spec_has_variable(spec, name) && !spec_set_text(found, KEY_ENV, *variables, error))
            return false;
    }
    return true;
}

static bool add_login_variables(const Draft *draft, const CarryRow *row, const Spec *spec,
                                Spec *found, GError **error) {
    bool has_key = false;
    FOR_EACH (KeyRule, key, row->keys)
        has_key = has_key || agent_key_is_served(spec, key) || agent_key_is_served(found, key);
    return (has_key || !login_is_there(draft, spec, row) ||
            add_variables(spec, found, row->login_sets, error)) &&
           (!browser_is_there() || add_variables(spec, found, row->browser_sets, error));
}

static bool apply(const Draft *draft, const CarryRow *row, const Spec *spec, Spec *found,
                  GError **error) {
    for (char **host = row->hosts; *host; host++)
        if (g_str_equal(network_mode_of(spec), "allowlist") &&
            !spec_set_text(found, KEY_ALLOW, *host, error))
            return false;
    if (!agent_keys_find(draft, row, spec, found, error) ||
        !add_login_variables(draft, row, spec, found, error))
        return false;
    FOR_EACH (KeyRule, key, row->keys)
        if ((agent_key_is_served(spec, key) || agent_key_is_served(found, key)) &&
            !add_variables(spec, found, key->sets, error))
            return false;
    return add_variables(spec, found, row->sets, error);
}

bool profiles_apply(const Draft *draft, const GPtrArray *table, const Spec *spec, Spec *found,
                    GError **error) {
    FOR_EACH (GVariant, name, spec->values[KEY_AGENTS]) {
        const CarryRow *row = find_profile(table, g_variant_get_string(name, NULL), error);
        if (!row || !apply(draft, row, spec, found, error))
            return false;
    }
    return true;
}
