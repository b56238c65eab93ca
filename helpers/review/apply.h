/* Applies the selected changes to the project. */
#pragma once

#include "common/base/cleanup.h"

bool changes_apply(bool with_commits, GError **error);
