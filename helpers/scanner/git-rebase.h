#pragma once

#include "helpers/scanner/state/scan.h"

bool git_is_rebase_list(const Folder *folder, const char *name);
void git_examine_rebase_list(Found *found);
