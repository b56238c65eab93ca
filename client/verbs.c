#include "client/verbs.h"

#include <stdlib.h>

#include "common/error.h"
#include "common/text.h"

#define VERB_ROW(name, arguments, summary) {#name, arguments, summary},
#define VERB_NAME(name, arguments, summary) #name,

static const Verb verbs[] = {VERBS(VERB_ROW)};

const Verb *verb_find(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_str_equal(verbs[i].name, name))
            return &verbs[i];
    return NULL;
}

void verbs_print_help(FILE *to) {
    fputs("Usage: cordon VERB [ARGUMENTS]\n\nSandboxed workspaces for coding agents.\n\n", to);
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        g_autofree char *usage = g_strjoin(" ", verbs[i].name, verbs[i].arguments, NULL);
        fprintf(to, "  %-27s%s\n", usage, verbs[i].summary);
    }
    fputs("\ncordon VERB --help lists a verb's flags.\n", to);
}

void verb_complain_unknown(const char *name) {
    static const char *const names[] = {VERBS(VERB_NAME) NULL};
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_INVALID_ARGUMENT, "unknown verb '%s'", name);
    error_add_hint(&error, "Did you mean '%s'? cordon --help lists them all.",
                   text_nearest(name, names));
    message_print(error->message);
}

int verb_result(const GError *error) {
    if (error)
        message_print(error->message);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
