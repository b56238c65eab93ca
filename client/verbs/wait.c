#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/quantity.h"

/* With no check, a running service is the best sign there is. */
static bool is_ready(const WorkspaceProperties *properties, bool has_check, const char *service) {
    if (has_check)
        return g_str_equal(properties->health, "healthy");
    return g_str_equal(properties->state, "running") && !*properties->setup_error &&
           !g_str_equal(properties->setup, "running") &&
           (g_str_equal(service, "running") || g_str_equal(service, "none"));
}

static bool may_become_ready(const WorkspaceProperties *properties, const char *service,
                             GError **error) {
    const char *name = properties->name;
    const char *state = properties->state;
    if (*properties->setup_error)
        return fail(error, ERROR_FAILED, "%s will not become healthy: %s", name,
                    properties->setup_error);
    if (properties->is_changing)
        return true;
    if (!g_str_equal(state, "running"))
        return fail(error, ERROR_FAILED, "%s is not running: it has %s", name, state) ||
               hint(error, "Start it with cordon start %s.", name);
    /* While its grace period lasts, a check may yet pass, or the service be on its way back. */
    if (g_strv_contains((const char *[]){"exited", "failed", "stopped", NULL}, service) &&
        !g_str_equal(properties->health, "starting"))
        return fail(error, ERROR_FAILED, "the service of %s has %s", name, service) ||
               hint(error, "cordon logs %s shows its output.", name);
    return true;
}

static bool wait_until_ready(const Remote *workspace, double timeout, GError **error) {
    enum { POLL_USEC = 100000 };
    gint64 deadline =
        timeout > 0 ? g_get_monotonic_time() + (gint64)usec_from_seconds(timeout) : G_MAXINT64;
    for (;; g_usleep(POLL_USEC)) {
        /* A second try outlasts a restart of the daemon. */
        g_auto(WorkspaceProperties) properties = {0};
        if (!remote_properties(workspace, &properties, NULL) &&
            !remote_properties(workspace, &properties, error))
            return false;
        g_auto(ServiceProperty) service = service_property_read(properties.service);
        if (is_ready(&properties, service.has_check, service.state))
            return true;
        if (!may_become_ready(&properties, service.state, error))
            return false;
        if (g_get_monotonic_time() >= deadline)
            return fail(error, ERROR_FAILED, "%s is not healthy after %g s", workspace->name,
                        timeout) ||
                   hint(error, "cordon status %s shows its last check.", workspace->name);
    }
}

int verb_wait(int argc, char **argv) {
    g_autofree char *written = NULL;
    const char *name = flags_parse_name(
        (const GOptionEntry[]){FLAG_TEXT("timeout", &written, "TIME", "Fail after this long"), {0}},
        argc, argv);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    double timeout = 0;
    if (written && !parse_seconds(written, &timeout, &error))
        flags_fail("wait", error->message);
    if (remote_open(&workspace, name, &error))
        wait_until_ready(&workspace, timeout, &error);
    return verb_result(error);
}
