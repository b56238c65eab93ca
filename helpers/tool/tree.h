/* The tools for a folder and all that is in it. */
#pragma once

#include "helpers/tool/request.h"

ToolFunc tool_list_files, tool_search, tool_wipe;
