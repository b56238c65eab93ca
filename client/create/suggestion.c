#include "client/create/suggestion.h"

#include <string.h>

#include "client/project/resolve.h"
#include "common/plan/remedy.h"
#include "common/wire/bus-names.h"

Suggestion suggestion_new(const Inquiry *inquiry) {
    return (Suggestion){inquiry, spec_new(), g_string_new(NULL)};
}

static GError **first_error(Suggestion *suggestion) {
    return suggestion->error ? NULL : &suggestion->error;
}

static void add_flag(Suggestion *suggestion, const char *flag, const char *text) {
    g_autofree char *word = text ? remedy_quote(text) : NULL;
    g_string_append_printf(suggestion->flags, "%s--%s%s%s", suggestion->flags->len ? " " : "", flag,
                           word ? " " : "", word ? word : "");
}

void suggestion_set(Suggestion *suggestion, KeyId id, const char *text) {
    spec_set_text(suggestion->changes, id, text ? text : "true", first_error(suggestion));
    add_flag(suggestion, keys[id].flag, text);
    suggestion->needs_restart |= !keys[id].live;
}

void suggestion_mount(Suggestion *suggestion, const char *source, const char *destination,
                      bool read_only) {
    const char *options = read_only ? "ro" : "rw";
    g_autofree char *text = g_strjoin(":", source, destination, options, NULL);
    if (suggestion->inquiry->command->is_one_off && g_str_equal(source, destination)) {
        sources_add(suggestion->changes, KEY_MOUNTS, source, source, options,
                    first_error(suggestion));
        add_flag(suggestion, options, source);
    } else {
        suggestion_set(suggestion, KEY_MOUNTS, text);
    }
}

static bool can_be_planned(const Suggestion *suggestion, const Spec *spec, GError **error) {
    g_autoptr(GVariant) reply = daemon_call(
        suggestion->inquiry->workspace.bus, BUS_ROOT, INTERFACE_MANAGER, "PlanWorkspace",
        g_variant_new("(s@a{sv})", suggestion->inquiry->properties.name, spec_to_variant(spec)),
        error);
    return reply != NULL;
}

static void try_out(Suggestion *suggestion) {
    g_autoptr(Spec) spec = spec_from_variant(suggestion->inquiry->properties.spec, NULL);
    if (!spec || suggestion->error)
        return;
    /* Root's plan would otherwise be for root. */
    if (suggestion->inquiry->properties.owner_uid != geteuid())
        spec_set_text(spec, KEY_USER, suggestion->inquiry->properties.owner, NULL);
    if (can_be_planned(suggestion, spec, NULL) &&
        spec_merge(spec, suggestion->changes, &suggestion->error)) {
        sources_reopen(spec, suggestion->changes);
        can_be_planned(suggestion, spec, &suggestion->error);
    }
}

char *suggestion_finish(Suggestion *suggestion, const char *cause, ...) {
    va_list arguments;
    va_start(arguments, cause);
    g_autofree char *text = g_strdup_vprintf(cause, arguments);
    va_end(arguments);
    try_out(suggestion);
    g_autofree char *flags = g_string_free(suggestion->flags, false);
    g_autoptr(GError) refusal = suggestion->error;
    spec_free(suggestion->changes);
    const char *name =
        suggestion->inquiry->command->is_one_off ? NULL : suggestion->inquiry->workspace.name;
    g_autofree char *remedy = refusal
                                  ? g_strconcat("no flag allows it here: ", refusal->message, NULL)
                              : suggestion->needs_restart ? remedy_by_flags(name, flags)
                                                          : remedy_by_live_flags(name, flags);
    return g_strconcat(text, "; ", remedy, NULL);
}
