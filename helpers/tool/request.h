/* What every tool shares: its request, and the paths in it. */
#pragma once

#include "common/plan/tool-request.h"

typedef struct {
    ToolRequest all;
    ToolArguments arguments;
} Request;

/* It prints its result, which is for a model to read. */
typedef bool ToolFunc(const Request *request, GError **error);

/* An argument as an absolute path; the project if it is left out. */
char *argument_path(const char *written);

/* Like fail_errno(), but it says when the boundary is the cause. */
bool fail_on_path(const char *doing, const char *path, GError **error);

/* Whether the path is a hidden file, of which only the mask shows. */
bool is_masked(const char *path);
