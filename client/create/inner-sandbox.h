/* A profile turns an agent's own sandbox off. Where the user forces it on, this names the
 * choice. */
#pragma once

#include "client/create/draft.h"

/* After draft_complete(). `argv` may be NULL. */
void inner_sandbox_warn(const Draft *draft, char *const *argv);
