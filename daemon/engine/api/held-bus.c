/* Held changes belong to their user and not to a workspace, so they outlast a throwaway. */
#include "daemon/engine/api/held-bus.h"

#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/variant.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/store/task.h"

#define PATHS                                                                                      \
    { .name = "paths", .kind = KIND_PATHS, .maximum = 4096 }

static const struct {
    const char *member, *action;
    Key options[5];
} methods[] = {
    {"DiffHeld",
     "diff",
     {PATHS, {.name = "stat", .kind = KIND_SWITCH}, {.name = "output", .kind = KIND_TEXT}}},
    {"ApplyHeld",
     "apply",
     {PATHS,
      {.name = "force", .kind = KIND_SWITCH},
      {.name = "undo", .kind = KIND_SWITCH},
      {.name = "shown", .kind = KIND_TEXT}}},
    {"DiscardHeld", "discard", {PATHS}},
};

static void on_worker_done(void *task, GVariant *result, const GError *error) {
    task_end(task, error);
}

int method_held(sd_bus_message *message, void *data, sd_bus_error *unused) {
    size_t index = 0;
    while (!g_str_equal(methods[index].member, sd_bus_message_get_member(message)))
        index++;
    g_autoptr(GError) error = NULL;
    g_autofree char *store = held_store_path(manager.caller);
    g_autoptr(GVariant) options = options_read(message, methods[index].options, &error);
    if (options && access(store, F_OK) < 0)
        error_set(&error, ERROR_NOT_FOUND, "no change is held");
    Task *task = error ? NULL : task_new(manager.caller, methods[index].action, options, &error);
    if (!task)
        return message_fail(message, error);
    GVariant *reply = g_variant_new("(o)", task->job->path);
    GVariantBuilder request = DICT_BUILDER;
    FOR_EACH_CHILD (option, options)
        g_variant_builder_add_value(&request, option);
    dict_add(&request, "action", "s", methods[index].action);
    worker_start((Work){task->job, "user", manager.caller, LIBEXEC_DIR "/cordon-held", NULL, store,
                        .writes_host = true},
                 &request, on_worker_done, task);
    return message_return(message, reply);
}
