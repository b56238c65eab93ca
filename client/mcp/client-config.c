/* A script that starts an agent on the host, with no tools but this server's. */
#include "client/mcp/client-config.h"

#include "client/mcp/mcp.h"
#include "common/base/error.h"
#include "common/base/host-paths.h"
#include "common/base/text.h"
#include "common/carry/table.h"

static const CarryRow *find_client(const GPtrArray *table, const char *agent, GError **error) {
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(1, NULL, true);
    FOR_EACH (CarryRow, row, table) {
        if (row->outside && g_str_equal(row->name, agent))
            return row;
        if (row->outside)
            g_ptr_array_add(known, row->name);
    }
    g_autofree char *joined = g_strjoinv(", ", (char **)known->pdata);
    error_set(error, ERROR_INVALID_ARGUMENT, "there is no set-up for the agent '%s'", agent);
    error_add_hint(error,
                   "There are %s. Give another client the stdio server cordon mcp NAME, and turn "
                   "all its own tools off.",
                   joined);
    return NULL;
}

static char *quote_as_json(const char *const *words) {
    g_autoptr(json_t) list = json_array();
    for (; *words; words++)
        json_array_append_new(list, json_string(*words));
    g_autofree char *text = json_dumps(list, 0);
    return g_shell_quote(text);
}

bool client_config_print(const char *agent, const char *const *arguments, GError **error) {
    for (const char *const *word = arguments; *word; word++)
        if (!text_is_valid(*word))
            return fail(error, ERROR_INVALID_ARGUMENT, "a name is not UTF-8");
    g_autoptr(GPtrArray) table = carry_table_load(g_get_home_dir(), error);
    const CarryRow *row = table ? find_client(table, agent, error) : NULL;
    if (!row)
        return false;
    g_autofree char *list = quote_as_json(arguments);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, list, -1);
    g_autofree char *folder = g_strdup_printf(USER_STATE_DIR "/outside/%s-%.12s", agent, digest);
    g_autofree char *quoted = g_shell_quote(folder);
    printf("#!/bin/sh\n"
           "# Starts an agent on the host, with the tools of cordon mcp in place of its own.\n"
           "set -eu\n"
           "cordon_arguments=%s\n\n"
           "# Not in the project, where it would read files and run hooks by itself.\n"
           "folder=$HOME/%s\n"
           "mkdir -p \"$folder\"\n"
           "cd \"$folder\"\n\n"
           "%s",
           list, quoted, row->outside);
    return true;
}
