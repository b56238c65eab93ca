/* What every tool shares: its request, and the paths in it. */
#pragma once

#include "common/base/variant.h"
#include "common/spec/tools.h"

typedef struct {
    GVariant *all; /* see tool_request_make() */
    GVariant *arguments;
} Request;

/* It prints its result, which is for a model to read. */
typedef bool ToolFunc(const Request *request, GError **error);

/* An argument as an absolute path; the project if it is left out. */
char *request_path(const Request *request, const char *name);

/* Like fail_errno(), but it says when the boundary is the cause. */
bool fail_on_path(const char *doing, const char *path, GError **error);

/* Whether Cordon has put a stand-in there. */
bool is_masked(const char *path);
