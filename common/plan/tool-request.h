/* What starts a tool inside a workspace, on any back end. */
#pragma once

#include "common/base/dict-type.h"
#include "common/base/process.h"
#include "common/plan/plan.h"
#include "common/spec/tools.h"

/* For temporary_path(): what stands for /run where a workspace has no files of its own. */
#define BARE_RUN_FOLDER "run"

/* The parameters of every tool in tools[], as value_parse() gives them. */
#define TOOL_ARGUMENTS_FIELDS(F)                                                                   \
    F(TEXT, command, "command")                                                                    \
    F(TEXT, cwd, "cwd")                                                                            \
    F(NUMBER, timeout, "timeout")                                                                  \
    F(TEXT, id, "id")                                                                              \
    F(TEXT, path, "path")                                                                          \
    F(UINT64, offset, "offset")                                                                    \
    F(UINT64, limit, "limit")                                                                      \
    F(TEXT, content, "content")                                                                    \
    F(TEXT, old_text, "old_text")                                                                  \
    F(TEXT, new_text, "new_text")                                                                  \
    F(UINT64, depth, "depth")                                                                      \
    F(TEXT, pattern, "pattern")                                                                    \
    F(TEXT, glob, "glob")                                                                          \
    F(TEXT, url, "url")                                                                            \
    F(TEXT, confirm, "confirm")
DICT_TYPE(ToolArguments, tool_arguments, TOOL_ARGUMENTS_FIELDS)

/* The input of cordon-tool. */
#define TOOL_REQUEST_FIELDS(F)                                                                     \
    F(TEXT, tool, "tool")                                                                          \
    F(VALUE, arguments, "arguments", "a{sv}")   /* ToolArguments */                                \
    F(TEXT, workspace, "workspace")             /* its name */                                     \
    F(TEXTS, ripgrep, "ripgrep")                /* the arguments that start it */                  \
    F(VALUE, properties, "properties", "a{sv}") /* the workspace's; only `status` needs them */    \
    F(OPTIONAL_TEXT, monitors, "monitors")      /* their folder, if it is not the usual one */
DICT_TYPE(ToolRequest, tool_request, TOOL_REQUEST_FIELDS)

/* The command that runs a program with the host's loader and libraries, which are below `root`. */
GStrv host_loader(const char *root);
/* The arguments that run one of Cordon's programs inside, whatever the image. `path` is where it is
 * installed, though its tree may be anywhere on the host. */
GStrv own_program(const Plan *plan, const char *path);

/* A packed ToolRequest. NULL if this workspace cannot do that. */
GVariant *tool_request_make(const Tool *tool, GVariant *arguments, const Plan *plan,
                            GVariant *properties, GError **error);

/* The reply of a tool's method, as a floating tuple; NULL if the tool failed. */
GVariant *tool_reply(const Tool *tool, const ExecReport *report, const char *output,
                     gint64 started_at, GError **error);
/* For any but run. */
enum { TOOL_SECONDS = 120, GIT_SECONDS = 3600 };
/* `asked` is zero for the workspace's limit. */
bool tool_choose_timeout(const Plan *plan, double asked, double *timeout, GError **error);

/* The arguments of a tool's method, as a floating tuple, from an a{sv} of all that were given. */
GVariant *tool_method_arguments(const Tool *tool, GVariant *given);
