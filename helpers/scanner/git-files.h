#pragma once

#include "helpers/scanner/state/scan.h"

const char *git_rule_for(const Folder *folder, const char *name, bool is_folder);
bool git_may_name(const Folder *folder, const char *name);
/* For a file of the host's that git_rule_for() names. */
void git_protect(const Found *found, const char *rule);

void git_follow_history(const char *repository, bool is_hosts);
