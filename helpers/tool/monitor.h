/* Background commands. Each has a watcher, which keeps the end of its output and answers on a
 * socket, so that a monitor needs no daemon. */
#pragma once

#include "helpers/tool/request.h"

ToolFunc tool_monitor_start, tool_monitor_poll, tool_monitor_stop;
