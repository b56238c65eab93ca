#pragma once

#include "common/base/content.h"
#include "helpers/scanner/state/origin.h"
#include "helpers/scanner/state/scan.h"

bool git_is_pointer(const char *path);
bool git_is_sample_hook(const char *path);
/* For one that the workspace wrote. It may rewrite it with the host's paths. */
Verdict git_examine_pointer(const char *path, const Content *content);
/* NULL unless the folder is a worktree's record in one of the host's repositories. */
char *git_repository_of_record(const char *record);
