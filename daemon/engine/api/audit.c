/* A tool call's line in the journal, without files' contents or the secrets that Cordon knows. */
#include <string.h>

#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/spec/spec-entry.h"
#include "daemon/engine/api/tool-call.h"

enum {
    ARGUMENT_CHARACTERS = 4096,
    OUTPUT_CHARACTERS = 1024,
    MESSAGE_CHARACTERS = 200,
    SECRET_MIN = 4
};

static bool sounds_secret(const char *name) {
    static const char *const words[] = {"KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

GStrv audit_list_secrets(const Spec *spec) {
    g_autofree const char **passed = spec_strings(spec, KEY_PASS_ENV);
    g_autoptr(GStrvBuilder) secrets = g_strv_builder_new();
    FOR_EACH (GVariant, entry, spec->values[KEY_ENV]) {
        SpecEntry variable = spec_entry(entry);
        if (strlen(variable.destination) >= SECRET_MIN &&
            (g_strv_contains(passed, variable.source) || sounds_secret(variable.source)))
            g_strv_builder_add(secrets, variable.destination);
    }
    return g_strv_builder_end(secrets);
}

/* In place and at the same length, so that the work is linear. */
static char *scrub(const ToolCall *call, const char *text) {
    char *copy = g_strdup(text);
    for (char **secret = call->secrets; *secret; secret++)
        for (char *at = copy; (at = strstr(at, *secret)); at += strlen(*secret))
            memset(at, '*', strlen(*secret));
    for (char *at = copy; (at = strstr(at, "://"));) {
        at += strlen("://");
        size_t login = strcspn(at, "@/ \n");
        if (at[login] == '@')
            memset(at, '*', login);
    }
    return copy;
}

static char *start_of(const char *text, glong characters) {
    glong length = g_utf8_strlen(text, -1);
    g_autofree char *start = g_utf8_substring(text, 0, MIN(length, characters));
    return g_strconcat(start, length > characters ? "[...]" : "", NULL);
}

static char *describe_argument(const ToolCall *call, const ToolParameter *parameter) {
    g_autoptr(GVariant) value =
        g_variant_lookup_value(call->arguments.whole, parameter->name, NULL);
    if (value && parameter->is_content)
        return g_strdup_printf("(%zu bytes)", g_variant_get_size(value) - 1);
    g_autofree char *text = value ? variant_to_text(value) : NULL;
    g_autofree char *scrubbed = text ? scrub(call, text) : NULL;
    return text ? start_of(scrubbed, ARGUMENT_CHARACTERS) : NULL;
}

void audit_log(const ToolCall *call, const char *outcome, int exit_code, const char *output) {
    GVariantBuilder builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    g_autofree char *subject = NULL;
    for (const ToolParameter *each = call->tool->parameters; each->name; each++) {
        g_autofree char *text = describe_argument(call, each);
        if (text)
            g_variant_builder_add(&builder, "{ss}", each->name, text);
        if (text && !subject)
            subject = start_of(text, MESSAGE_CHARACTERS);
    }
    g_autoptr(GVariant) arguments = g_variant_ref_sink(g_variant_builder_end(&builder));
    g_autofree char *printed = g_variant_print(arguments, false);
    bool is_private = (call->tool->traits & TRAIT_SHOWS_FILES) && exit_code >= 0;
    g_autofree char *scrubbed = scrub(call, is_private ? "" : output);
    g_autofree char *tail = text_tail(scrubbed, strlen(scrubbed), OUTPUT_CHARACTERS);
    g_autofree char *duration = g_strdup_printf(
        "%" G_GINT64_FORMAT, call->started_at ? g_get_monotonic_time() - call->started_at : 0);
    g_autofree char *code = g_strdup_printf("%d", exit_code);
    g_autofree char *text =
        g_strdup_printf("%s %s: %s", call->tool->name, subject ? subject : "", outcome);
    const char *fields[] = {"CORDON_TOOL",
                            call->tool->name,
                            "CORDON_ARGUMENTS",
                            printed,
                            "CORDON_DURATION_USEC",
                            duration,
                            "CORDON_OUTCOME",
                            outcome,
                            "CORDON_EXIT_CODE",
                            code,
                            "CORDON_GUARD",
                            call->approval,
                            "CORDON_OUTPUT",
                            tail,
                            NULL};
    manager.host->log(EVENT_TOOL,
                      (EventSubject){call->workspace_id, call->workspace_name, call->owner}, fields,
                      text);
}
