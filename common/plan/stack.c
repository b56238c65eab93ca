#include "common/plan/stack.h"

#include "common/base/error.h"
#include "common/base/names.h"

static char *member_name(const Spec *spec, const char *entry) {
    return g_strconcat(spec_has(spec, KEY_STACK) ? spec_text(spec, KEY_STACK) : "", "-", entry,
                       NULL);
}

bool stack_includes(const Spec *spec, const char *name) {
    FOR_EACH (GVariant, entry, spec->values[KEY_STACK_ENTRIES]) {
        g_autofree char *member = member_name(spec, g_variant_get_string(entry, NULL));
        if (g_str_equal(member, name))
            return true;
    }
    return false;
}

/* In 198.18.0.0/15, which is set aside for tests of networks. */
char *stack_address_of(const char *name) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    guint32 bits = g_ascii_strtoull(digest + strlen(digest) - 8, NULL, 16);
    return g_strdup_printf("198.%u.%u.%u", 18 + (bits & 1), (bits >> 1) % 256,
                           1 + (bits >> 9) % 254);
}

bool plan_stack(Plan *plan, const Spec *spec, GError **error) {
    g_autoptr(GStrvBuilder) peers = g_strv_builder_new();
    g_autoptr(GHashTable) addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    plan->stack = g_strdup(spec_has(spec, KEY_STACK) ? spec_text(spec, KEY_STACK) : "");
    if (*plan->stack && !name_check("stack", plan->stack, error))
        return false;
    if (spec_has(spec, KEY_STACK_ENTRIES) && !stack_includes(spec, plan->name))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "stack-entries: %s is not named STACK-ENTRY for any of them", plan->name);
    FOR_EACH (GVariant, entry, spec->values[KEY_STACK_ENTRIES]) {
        g_autofree char *name = member_name(spec, g_variant_get_string(entry, NULL));
        if (!network_is_private(plan->network))
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "network.mode: host would join a stack to the host's network") ||
                   hint(error, "Use internet, with host-ports for what is local.");
        if (!g_hash_table_add(addresses, stack_address_of(name)))
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "%s would have another entry's address; give it another name", name);
        if (!g_str_equal(name, plan->name))
            g_strv_builder_add(peers, name);
    }
    plan->peers = g_strv_builder_end(peers);
    return true;
}

char *stack_hosts(const Plan *plan) {
    GString *lines = g_string_new(NULL);
    size_t prefix = strlen(plan->stack) + 1;
    if (*plan->stack && strlen(plan->name) > prefix)
        g_string_append_printf(lines, "127.0.0.1 %s\n", plan->name + prefix);
    for (char **peer = plan->peers; *peer; peer++) {
        g_autofree char *address = stack_address_of(*peer);
        g_string_append_printf(lines, "%s %s %s\n", address, *peer + prefix, *peer);
    }
    return g_string_free(lines, false);
}
