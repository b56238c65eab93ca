/* A change of settings that would lift a refusal. It is offered only if the daemon would plan
 * it. */
#pragma once

#include "client/create/inquiry.h"

typedef struct {
    const Inquiry *inquiry;
    Spec *changes;
    GString *flags; /* the same, as shell text */
    bool needs_restart;
    GError *error;
} Suggestion;

Suggestion suggestion_new(const Inquiry *inquiry);
/* `text` is NULL for a switch. */
void suggestion_set(Suggestion *suggestion, KeyId id, const char *text);
void suggestion_mount(Suggestion *suggestion, const char *source, const char *destination,
                      bool read_only);
/* The cause, and then what to paste or why that would be refused. It frees the suggestion. */
G_GNUC_PRINTF(2, 3) char *suggestion_finish(Suggestion *suggestion, const char *cause, ...);
