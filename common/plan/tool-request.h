/* What starts a tool inside a workspace, on any back end. */
#pragma once

#include "common/plan/plan.h"
#include "common/spec/tools.h"
#include "common/wire/exec.h"

/* The arguments that run one of the host's programs inside, whatever the image. */
GStrv host_program(const Plan *plan, const char *path);

/* The input of cordon-tool: an a{sv}. `properties` are the workspace's, and only `status` needs
 * them. NULL if this workspace cannot do that. */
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
