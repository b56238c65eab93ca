/* The half of a git step that has the repository: see common/wire/git-exchange.h. */
#pragma once

#include "helpers/tool/request.h"

ToolFunc tool_git_clone, tool_git_pull, tool_git_push;

/* Of paths, relative to the project: itself, or the repositories right in it. */
GPtrArray *repositories_find(void);
