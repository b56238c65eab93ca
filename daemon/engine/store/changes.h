/* Changes that wait for their owner: a workspace's layer in review mode, and held changes. The work
 * is cordon-review's and cordon-held's, as the owner. */
#pragma once

#include "daemon/engine/core/workspace.h"

/* `action` is CHANGES_DIFF, CHANGES_APPLY or CHANGES_DISCARD, and `options` are its method's. */
Job *changes_review(Workspace *workspace, const char *action, GVariant *options, GError **error);

/* Held changes belong to their user and not to a workspace, so they outlast a throwaway. */
Job *changes_held(uid_t owner, const char *action, GVariant *options, GError **error);
