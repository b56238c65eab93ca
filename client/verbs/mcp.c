#include "client/mcp/mcp.h"
#include "client/flags.h"
#include "client/verbs.h"
#include "common/error.h"
#include "common/variant.h"

static bool add_workspace(const char *name, GError **error) {
    Served *served = g_new0(Served, 1);
    g_ptr_array_add(server.workspaces, served);
    g_autoptr(GVariant) properties = remote_open(&served->remote, name, error)
                                         ? remote_properties(&served->remote, error)
                                         : NULL;
    if (!properties)
        return false;
    g_autoptr(GVariant) boundary = g_variant_lookup_value(properties, "Boundary", NULL);
    served->label = g_strdup(dict_string(properties, "Name"));
    served->workdir = g_strdup(dict_string(boundary, "workdir"));
    g_autofree const char **environment = dict_strings(boundary, "environment");
    served->home = g_strdup(g_environ_getenv((char **)environment, "HOME"));
    FOR_EACH (Served, other, server.workspaces)
        if (other != served && g_str_equal(other->label, served->label))
            return fail(error, ERROR_INVALID_ARGUMENT, "%s is named twice", served->label);
    return true;
}

int verb_mcp(int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new("mcp", NULL);
    flags_parse(parser, &argc, &argv);
    g_autoptr(GError) error = NULL;
    server.workspaces = g_ptr_array_new();
    for (int i = 1; i < MAX(argc, 2); i++)
        if (!add_workspace(i < argc ? argv[i] : NULL, &error))
            return verb_result(error);
    mcp_serve(&error);
    return verb_result(error);
}
