/* cordon-tool does a tool's work inside the workspace, as the owner, starting in the project. Each
 * function prints its result, which is for a model to read. */
#pragma once

#include "common/base/variant.h"
#include "common/spec/tools.h"

typedef struct {
    GVariant *all; /* see tool_request_make() */
    GVariant *arguments;
} Request;

typedef bool ToolFunc(const Request *request, GError **error);

ToolFunc tool_read_file, tool_write_file, tool_edit_file;
ToolFunc tool_list_files, tool_search, tool_wipe;
ToolFunc tool_monitor_start, tool_monitor_poll, tool_monitor_stop;
ToolFunc tool_git_clone, tool_git_pull, tool_git_push;
ToolFunc tool_status;

/* An argument as an absolute path; the project if it is left out. */
char *request_path(const Request *request, const char *name);

/* Like fail_errno(), but it says when the boundary is the cause. */
bool fail_on_path(const char *doing, const char *path, GError **error);

/* Whether Cordon has put a stand-in there. */
bool is_masked(const char *path);

/* Of paths, relative to the project: itself, or the repositories right in it. */
GPtrArray *repositories_find(void);
