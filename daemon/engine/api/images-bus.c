/* The methods for images. All users share them, so a change needs polkit. */
#include <string.h>

#include "common/base/error.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/plan/image.h"
#include "common/wire/bus-message.h"
#include "common/wire/rows.h"
#include "daemon/engine/api/methods.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/core/manager.h"
#include "daemon/engine/store/images.h"

typedef struct {
    Call *call;
    /* These point into the call's message. */
    const char *name;
    const char *source; /* NULL for a removal */
} Request;

static void on_authorized(void *data, const GError *denial) {
    g_autofree Request *request = data;
    Call *call = request->call;
    if (denial) {
        call_fail(call, denial);
        return;
    }
    g_autoptr(GError) error = NULL;
    const Job *job = request->source
                         ? image_import(call->caller, request->name, request->source, &error)
                         : image_remove(call->caller, request->name, &error);
    call_finish(call, job ? g_variant_new("(o)", job->path) : NULL, error);
}

static int submit(sd_bus_message *message, bool has_source) {
    g_autoptr(GError) error = NULL;
    Request request = {.name = ""};
    sd_bus_message_read(message, has_source ? "ss" : "s", &request.name, &request.source);
    if (request.source && strlen(request.source) >= PATH_MAX)
        error_set(&error, ERROR_LIMIT_EXCEEDED, "the source is longer than %d bytes", PATH_MAX - 1);
    if (error || !name_check("image", request.name, &error) ||
        !options_read_none(message, &error) || !(request.call = call_hold(message, &error)))
        return message_fail(message, error);
    manager.host->authorize(request.call, ARGV(ACTION_MANAGE_IMAGES), on_authorized,
                            g_memdup2(&request, sizeof request));
    return 1;
}

int method_import_image(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return submit(message, true);
}

int method_remove_image(sd_bus_message *message, void *data, sd_bus_error *unused) {
    return submit(message, false);
}

int method_list_images(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const Policy *policy = options_read_none(message, &error) ? manager_policy(&error) : NULL;
    if (!policy)
        return message_fail(message, error);
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    FOR_EACH_CHILD (entry, policy->images) {
        const char *name = NULL;
        g_autoptr(GVariant) stored = NULL;
        g_variant_get(entry, "{&sv}", &name, &stored);
        g_auto(ImageRecord) record = image_record_read(stored);
        ImageRow row = {.name = name,
                        .size = record.size,
                        .time = record.time,
                        .is_allowed = image_is_allowed(policy, name)};
        g_variant_builder_add_value(&rows, image_row_pack(&row));
    }
    return message_return(message, g_variant_new("(aa{sv})", &rows));
}
