/* An agent's profile is a row of the table in data/agents.yaml. This adds what the client must find
 * for it; its settings are carried as any tool's are. */
#pragma once

#include "client/create/draft.h"

/* Settles sandbox.agents in the draft's layers: `run` adds the profile of its program. */
bool profiles_choose(Draft *draft, const GPtrArray *table, GError **error);
/* For a run that has ended. `flags` are the words of its command line before the program. */
void profiles_say_how_to_resume(const Draft *draft, char *const *flags);
/* Adds the chosen profiles' hosts, variables and keys to `found`. `spec` has the settings so
 * far. */
bool profiles_apply(const Draft *draft, const GPtrArray *table, const Spec *spec, Spec *found,
                    GError **error);
