/* cordon-tool does a tool's work inside the workspace, as the owner, starting in the project. Its
 * request is on stdin. If it fails, its output is the message. */
#include <stdio.h>
#include <stdlib.h>

#include "common/base/error.h"
#include "common/base/variant.h"
#include "helpers/tool/files.h"
#include "helpers/tool/git.h"
#include "helpers/tool/monitor.h"
#include "helpers/tool/request.h"
#include "helpers/tool/status.h"
#include "helpers/tool/tree.h"

static ToolFunc *const functions[TOOL_COUNT] = {
    [TOOL_MONITOR_START] = tool_monitor_start,
    [TOOL_MONITOR_POLL] = tool_monitor_poll,
    [TOOL_MONITOR_STOP] = tool_monitor_stop,
    [TOOL_READ_FILE] = tool_read_file,
    [TOOL_WRITE_FILE] = tool_write_file,
    [TOOL_EDIT_FILE] = tool_edit_file,
    [TOOL_LIST_FILES] = tool_list_files,
    [TOOL_SEARCH] = tool_search,
    [TOOL_GIT_CLONE] = tool_git_clone,
    [TOOL_GIT_PULL] = tool_git_pull,
    [TOOL_GIT_PUSH] = tool_git_push,
    [TOOL_STATUS] = tool_status,
    [TOOL_WIPE] = tool_wipe,
};

int main(void) {
    g_autoptr(GByteArray) input = g_byte_array_new();
    guint8 chunk[65536];
    for (ssize_t size = 0;
         !isatty(STDIN_FILENO) && (size = read(STDIN_FILENO, chunk, sizeof chunk)) > 0;)
        g_byte_array_append(input, chunk, size);
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(g_steal_pointer(&input));
    g_autoptr(GVariant) all = variant_from_bytes(G_VARIANT_TYPE_VARDICT, bytes);
    g_auto(ToolRequest) request = tool_request_read(all);
    const Tool *tool = tool_find(request.tool);
    if (!tool || !functions[tool - tools]) {
        message_print("cordon-tool is started by Cordon, not by hand");
        return EXIT_USAGE;
    }
    g_auto(ToolArguments) arguments = tool_arguments_read(request.arguments);
    g_autoptr(GError) error = NULL;
    if (functions[tool - tools](&(Request){request, arguments}, &error))
        return EXIT_SUCCESS;
    puts(error->message);
    return EXIT_FAILURE;
}
