/* An entry of `credentials`: a key that stays outside the workspace. */
#pragma once

#include "common/cleanup.h"

/* Checks a mapping, and gives it as a floating a{ss} with its defaults filled in. */
bool credential_parse(GVariant *input, GVariant **value, GError **error);
