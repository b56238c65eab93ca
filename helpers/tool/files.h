/* The tools for one file. */
#pragma once

#include "helpers/tool/request.h"

ToolFunc tool_read_file, tool_write_file, tool_edit_file;
