/* Asks polkit, without blocking and on a connection of its own: the bus allows a connection only
 * 128 open calls, and password prompts must not crowd out calls to systemd. */
#pragma once

#include "daemon/engine/core/call.h"

#define ACTION_CREATE "org.cordon.create"
#define ACTION_MANAGE_OTHERS "org.cordon.manage-others"

bool polkit_connect(GError **error);

/* `error` is NULL only if every action is allowed. Anything may have changed by then. */
typedef void (*PolkitFunc)(void *data, const GError *error);

void polkit_check(const Call *call, const char *const *actions, PolkitFunc done, void *data);
