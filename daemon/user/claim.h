/* Only one engine works on a user's state. Several may be started at once, and one may be
 * ending. */
#pragma once

#include "common/base/cleanup.h"

/* Makes the engine's folders, and names them in its environment. `listener` gets the engine's
 * socket, or stays -1 if another engine serves that. */
bool claim_state(int *listener, GError **error);
