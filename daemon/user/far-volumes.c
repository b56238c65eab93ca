#include "daemon/user/far-volumes.h"

#include "common/base/error.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/spec/far.h"
#include "common/wire/bus-message.h"
#include "common/wire/probe.h"
#include "daemon/engine/core/manager.h"
#include "daemon/user/environment.h"
#include "daemon/user/program.h"

static void on_answered(void *call, GVariant *output, const GError *failure) {
    g_autoptr(GBytes) bytes = output ? g_variant_get_data_as_bytes(output) : NULL;
    g_autoptr(GVariant) dict = bytes ? variant_from_bytes(G_VARIANT_TYPE_VARDICT, bytes) : NULL;
    g_auto(FarVolumes) answer = far_volumes_read(dict);
    g_autoptr(GError) error = NULL;
    if (answer.error)
        error_from_variant(&error, answer.error);
    call_finish(call, answer.rows ? g_variant_new("(@aa{sv})", answer.rows) : NULL,
                failure ? failure : error);
}

static bool check(const char *verb, const char *backend, GError **error) {
    if (!g_strv_contains(ARGV("list", "create", "remove"), verb))
        return fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not list, create or remove", verb);
    return backend_is_far(backend) ||
           fail(error, ERROR_INVALID_ARGUMENT, "%s keeps its volumes on this machine", backend);
}

int method_far_volumes(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *verb = "";
    const char *name = "";
    g_autoptr(GVariant) given =
        succeeded(sd_bus_message_read(message, "ss", &verb, &name), "read the name", &error)
            ? variant_read(message, &error)
            : NULL;
    g_autoptr(Spec) place = given ? spec_from_variant(given, &error) : NULL;
    const char *backend = place ? spec_text(place, KEY_BACKEND) : NULL;
    Call *call = place && check(verb, backend, &error) ? call_hold(message, &error) : NULL;
    if (!call)
        return message_fail(message, error);
    g_autofree char *settings = far_settings_print(place, backend);
    g_auto(GStrv) environment =
        g_environ_setenv(environment_for(backend, NULL), FAR_VARIABLE, settings, true);
    program_run(ARGV(USER_KEEPER_PROGRAM, "volumes", backend, verb, name), environment, on_answered,
                call);
    return 1;
}
