/* Entries of `credentials` and of `git`: keys that stay outside the workspace. */
#pragma once

#include "common/base/cleanup.h"

/* Checks a mapping, and gives it as a floating a{ss} with its defaults filled in. */
bool credential_parse(GVariant *input, GVariant **value, GError **error);
bool git_key_parse(GVariant *input, GVariant **value, GError **error);

/* HOST[:PORT], as an entry of `git` has it; NULL unless it is an https URL. */
char *https_host_of(const char *url);
