#include "client/mcp/mcp.h"
#include "client/create/stacks.h"
#include "client/ui/flags.h"
#include "client/ui/verbs.h"
#include "common/base/error.h"
#include "common/base/variant.h"

/* Takes what `remote` holds. */
static bool add_workspace(Server *server, Remote *remote, bool by_entry, GError **error) {
    Served *served = g_memdup2(&(Served){*remote}, sizeof(Served));
    *remote = (Remote){0};
    g_ptr_array_add(server->workspaces, served);
    g_autoptr(GVariant) properties = remote_properties(&served->remote, error);
    if (!properties)
        return false;
    g_autoptr(GVariant) boundary = g_variant_lookup_value(properties, "Boundary", NULL);
    served->label = g_strdup(dict_string(properties, "Name") +
                             (by_entry ? strlen(dict_string(properties, "Stack")) + 1 : 0));
    served->workdir = g_strdup(dict_string(boundary, "workdir"));
    g_autofree const char **environment = dict_strings(boundary, "environment");
    served->home = g_strdup(g_environ_getenv((char **)environment, "HOME"));
    FOR_EACH (Served, other, server->workspaces)
        if (other != served && g_str_equal(other->label, served->label))
            return fail(error, ERROR_INVALID_ARGUMENT, "%s is named twice", served->label);
    return true;
}

/* A stack that is served alone lends its tools the names of its entries. */
static bool add_named(Server *server, const char *name, bool is_alone, GError **error) {
    g_autoptr(GPtrArray) workspaces = stack_open(name, false, error);
    bool by_entry = workspaces && is_alone && stack_is(workspaces, name);
    FOR_EACH (Remote, workspace, workspaces)
        if (!add_workspace(server, workspace, by_entry, error))
            return false;
    return workspaces != NULL;
}

int verb_mcp(int argc, char **argv) {
    g_autoptr(GOptionContext) parser = flags_new("mcp", NULL);
    flags_parse(parser, &argc, &argv);
    g_autoptr(GError) error = NULL;
    static Server server;
    server.workspaces = g_ptr_array_new();
    for (int i = 1; i < MAX(argc, 2); i++)
        if (!add_named(&server, i < argc ? argv[i] : NULL, argc <= 2, &error))
            return verb_result(error);
    mcp_serve(&server, &error);
    return verb_result(error);
}
