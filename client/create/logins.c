#include "client/create/logins.h"

#include "client/create/agent-keys.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"

bool login_is_there(const Draft *draft, const Spec *spec, const CarryRow *row) {
    g_autofree const char **carry = spec_strings(spec, KEY_CARRY);
    g_autofree char *path =
        g_strconcat(draft->owner->home, "/" USER_LOGINS_DIR "/", row->name, LOGIN_SUFFIX, NULL);
    return !g_strv_contains(carry, "none") && access(path, F_OK) == 0;
}

/* With a key the agent asks for no login, but one that is shared already still shows inside. */
static bool may_have_login(const Draft *draft, const CarryRow *row) {
    FOR_EACH (KeyRule, key, row->keys)
        if (agent_key_is_served(draft->spec, key))
            return login_is_there(draft, draft->spec, row);
    return true;
}

void logins_announce(const Draft *draft) {
    g_autofree const char **agents = spec_strings(draft->spec, KEY_AGENTS);
    g_autofree const char **carry = spec_strings(draft->spec, KEY_CARRY);
    bool is_shared =
        !account_is_for_roots_projects(draft->owner) && !g_strv_contains(carry, "none");
    for (const char *const *name = agents; *name; name++) {
        const CarryRow *row = carry_profile_find(draft->table, *name);
        g_autofree char *line =
            g_strdup_printf("a login to %s %s and, unlike a key, is readable inside", *name,
                            is_shared ? "is shared between your projects" : "stays in this home");
        if (row && row->login_file && may_have_login(draft, row))
            message_print(line);
    }
}

char *logins_url_label(const Draft *draft) {
    g_autofree const char **names = spec_strings(draft->spec, KEY_AGENTS);
    for (const char **name = names; *name; name++) {
        const CarryRow *row = carry_profile_find(draft->table, *name);
        if (row && row->login_prints)
            return g_strdup(row->login_prints);
    }
    return NULL;
}
