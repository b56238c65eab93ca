/* A session's leader stays between a command and its caller, as a shell would. Without it the
 * command's process group would be an orphan, which the kernel does not let Ctrl-Z stop. */
#pragma once

#include "common/base/cleanup.h"

/* For a confined process that leads a session. It returns in a child, and the parent exits as the
 * child does. `options` are those of Manager.ExecSession. */
bool leader_start(int session, GVariant *options, GError **error);
