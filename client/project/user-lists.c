#include "client/project/user-lists.h"

#include "common/base/host-paths.h"
#include "common/spec/net-rule.h"

static bool expand(Spec *spec, KeyId id, GHashTable *lists, GError **error) {
    if (!spec_has(spec, id))
        return true;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    FOR_EACH (GVariant, rule, spec->values[id])
        if (!lists_expand(lists, g_variant_get_string(rule, NULL), false, builder, error))
            return false;
    g_auto(GStrv) rules = g_strv_builder_end(builder);
    spec_unset(spec, id);
    return spec_set(spec, keys[id].name, g_variant_new("^as", rules), error);
}

bool user_lists_expand(Spec *spec, const char *home, GError **error) {
    g_autofree char *folder = g_build_filename(home, USER_CONFIG_DIR, "lists", NULL);
    g_autoptr(GHashTable) lists = lists_load((const char *[]){folder, NULL}, error);
    return lists && expand(spec, KEY_ALLOW, lists, error) && expand(spec, KEY_DENY, lists, error);
}
