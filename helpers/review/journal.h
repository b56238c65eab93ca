/* What an apply does to the host's repository, written down so that it can be done either way. */
#pragma once

#include "common/base/cleanup.h"

/* Each ref with its ids before and after; the same for HEAD's branch and its commit; and
 * the tree that the index had. "" stands for none. */
#define JOURNAL_TYPE "(a(ayayay)ayayayayay)"
/* In the reflog. */
#define APPLY_REASON "cordon apply"
#define UNDO_REASON "cordon apply --undo"
GVariant *journal_new(GVariantBuilder *moves, const char *old_branch, const char *new_branch,
                      const char *old_commit, const char *new_commit);
/* Whether the host has left those refs alone since. */
bool journal_can_take_back(GVariant *journal, GError **error);
bool journal_replay(GVariant *journal, bool backwards, GError **error);
