/* The workspace, in words that a model can act on. */
#pragma once

#include "helpers/tool/request.h"

ToolFunc tool_status;
