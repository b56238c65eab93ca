/* Finds an agent's key, among the caller's variables and stored secrets. Where the key goes is
 * settled only by the profile and by the caller's own variables and settings, never by a project
 * file. */
#pragma once

#include "client/create/draft.h"
#include "common/carry/table.h"

/* Adds entries to agent-keys in `found`. They name the key, and do not hold it. */
bool agent_keys_find(const Draft *draft, const CarryRow *row, const Spec *spec, Spec *found,
                     GError **error);
/* Whether an entry of credentials or of agent-keys gives the agent this key's placeholder. */
bool agent_key_is_served(const Spec *spec, const KeyRule *key);

/* Hands a running workspace's gate each key that it names by a variable, if it is the caller's
 * own. */
bool agent_keys_lend(const Remote *workspace, const WorkspaceProperties *properties,
                     GError **error);
