#include "client/connect/remote.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/spec/spec.h"

static bool change(const Remote *workspace, char **ports, bool host, bool close, GError **error) {
    KeyId id = host ? KEY_HOST_PORTS : KEY_PUBLISH;
    g_autoptr(Spec) spec = spec_new();
    for (; *ports; ports++)
        if (!spec_set_text(spec, id, *ports, error))
            return false;
    g_autofree const char **entries = spec_strings(spec, id);
    const char *const names[2][2] = {{"publish", "unpublish"},
                                     {"open-host-port", "close-host-port"}};
    return !*entries || remote_change_network(workspace, names[host][close], entries, error);
}

int verb_port(int argc, char **argv) {
    gboolean host = false;
    gboolean close = false;
    const GOptionEntry flags[] = {
        FLAG_SWITCH("host", 0, &host, "Let the workspace reach this port of the host's loopback"),
        FLAG_SWITCH("close", 0, &close, "Close it again"),
        {0},
    };
    g_autoptr(GOptionContext) parser = flags_new("port", flags);
    flags_parse_counted(parser, &argc, &argv, 0, G_MAXINT);
    g_autoptr(GError) error = NULL;
    g_auto(Remote) workspace = {0};
    g_autoptr(Spec) trial = spec_new();
    bool has_name = argc > 1 && (!spec_set_text(trial, KEY_PUBLISH, argv[1], NULL) ||
                                 remote_open(&workspace, argv[1], NULL));
    if (argc == 1 + has_name && (host || close))
        flags_fail("port", "the port is missing");
    if (!(workspace.path || remote_open(&workspace, has_name ? argv[1] : NULL, &error)) ||
        !change(&workspace, argv + 1 + has_name, host, close, &error) || host || close)
        return verb_result(error);
    g_autoptr(GVariant) published = remote_property(&workspace, "Published", &error);
    if (published)
        FOR_EACH_CHILD (port, published)
            puts(g_variant_get_string(port, NULL));
    return verb_result(error);
}
