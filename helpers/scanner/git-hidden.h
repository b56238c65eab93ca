#pragma once

#include "helpers/scanner/state/scan.h"

/* For a file of git's that is not itself protected. */
void git_hidden_notice(const Found *found);
/* Keeps git from seeing the masks: see docs/git.md. */
void git_hidden_update(void);
/* A descriptor that is readable once that has more to do; -1 if all is done. */
int git_hidden_busy(void);
/* After git has changed an index: returns once the masks show what that has. */
void git_hidden_follow_index(void);
