/* The methods that show, apply and discard changes. */
#include "common/base/error.h"
#include "common/wire/bus-message.h"
#include "common/wire/options.h"
#include "common/wire/worker-messages.h"
#include "daemon/engine/api/job-bus.h"
#include "daemon/engine/api/methods.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/store/changes.h"

/* clang-format off */
#define PATHS {.name = "paths", .kind = KIND_PATHS, .maximum = 4096}
#define SWITCH(option) {.name = (option), .kind = KIND_SWITCH}
#define TEXT(option) {.name = (option), .kind = KIND_TEXT}
/* clang-format on */

typedef struct {
    const char *member, *action;
    Key options[5];
} Method;

static const Method methods[] = {
    {"Diff", CHANGES_DIFF, {SWITCH("stat"), TEXT("output")}},
    {"Apply", CHANGES_APPLY, {PATHS, SWITCH("force"), SWITCH("undo"), SWITCH("keep-undo")}},
    {"Discard", CHANGES_DISCARD, {PATHS}},
    {"DiffHeld", CHANGES_DIFF, {PATHS, SWITCH("stat"), TEXT("output")}},
    {"ApplyHeld", CHANGES_APPLY, {PATHS, SWITCH("force"), SWITCH("undo"), TEXT("shown")}},
    {"DiscardHeld", CHANGES_DISCARD, {PATHS}},
};

static const Method *method_of(sd_bus_message *message) {
    const Method *method = methods;
    while (!g_str_equal(method->member, sd_bus_message_get_member(message)))
        method++;
    return method;
}

static bool check_undo(GVariant *options, GError **error) {
    g_auto(ApplyOptions) given = apply_options_read(options);
    return !given.undo || (!given.paths[0] && !given.force) ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "undo takes back the whole of the last apply, so it takes no paths and no force");
}

int method_review(sd_bus_message *message, void *workspace, sd_bus_error *unused) {
    const Method *method = method_of(message);
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) options = options_read(message, method->options, &error);
    if (!options || !check_undo(options, &error))
        return message_fail(message, error);
    const Job *job = changes_review(workspace, method->action, options, &error);
    return message_return_job(message, job, error);
}

int method_held(sd_bus_message *message, void *data, sd_bus_error *unused) {
    const Method *method = method_of(message);
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) options = options_read(message, method->options, &error);
    if (!options)
        return message_fail(message, error);
    const Job *job = changes_held(manager.caller, method->action, options, &error);
    return message_return_job(message, job, error);
}
