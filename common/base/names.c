#include "common/base/names.h"

#include <string.h>

#include "common/base/error.h"

bool name_check(const char *what, const char *name, GError **error) {
    size_t length = strlen(name);
    if (g_ascii_isalnum(name[0]) && length <= NAME_MAX_LENGTH &&
        strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-") == length)
        return true;
    return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not a valid %s name", name, what) ||
           hint(error, "Use up to %d letters, digits, '.', '_' and '-', a letter or digit first.",
                NAME_MAX_LENGTH);
}

bool variable_name_check(const char *name, GError **error) {
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    if (length == 0 || length > NAME_MAX || name[length] || g_ascii_isdigit(name[0]))
        return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not a variable's name", name) ||
               hint(error, "Use letters, digits and '_', and no digit first.");
    return true;
}

bool fail_name_taken(const char *name, GError **error) {
    return fail(error, ERROR_EXISTS, "a workspace '%s' already exists", name) ||
           hint(error,
                "Use --force to apply the new settings to it; its homes and volumes are kept.");
}

bool fail_volume_in_use(const char *name, const char *users, GError **error) {
    return fail(error, ERROR_REFUSED, "the volume '%s' is in use by %s", name, users) ||
           hint(error,
                "Remove those workspaces, or take it out of their settings and restart them.");
}

char *id_new(void) {
    guint64 random = 0;
    if (getentropy(&random, sizeof random) < 0)
        g_error("the kernel gives no random numbers");
    return g_strdup_printf("%0*" G_GINT64_MODIFIER "x", ID_LENGTH, random >> (64 - 4 * ID_LENGTH));
}

bool id_is_valid(const char *id) {
    return strlen(id) == ID_LENGTH && strspn(id, "0123456789abcdef") == ID_LENGTH;
}

char *unit_owner_slice(uid_t owner) {
    return g_strdup_printf("cordon-u%u.slice", owner);
}

char *unit_slice(uid_t owner, const char *id) {
    return g_strdup_printf("cordon-u%u-%s.slice", owner, id);
}

char *unit_keeper(const char *id) {
    return g_strdup_printf("cordon-%s.service", id);
}

/* "agent", since that is who runs the service. */
char *unit_service(const char *id) {
    return g_strdup_printf("cordon-%s-agent.service", id);
}

char *unit_gate(const char *id, const char *type) {
    return g_strdup_printf("cordon-%s-gate.%s", id, type);
}
