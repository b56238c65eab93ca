/* Leads a workspace's TCP and DNS to listeners that the gate serves. All of it is inside the
 * workspace's own namespace, which has no device but loopback: if the gate dies, nothing gets
 * out. */
#pragma once

#include "common/base/cleanup.h"

enum { REDIRECT_LISTENERS_MAX = 3 };

typedef struct Redirect Redirect;

Redirect *redirect_new(void);
/* `members` are the others in its stack. Its programs run meanwhile. */
bool redirect_begin(Redirect *redirect, char *const *members, GError **error);
/* Waits for those programs, if there are any. */
bool redirect_finish(Redirect *redirect, GError **error);
/* Leads attempts on these ports of the loopback to the queue too, whether or not it has begun. */
bool redirect_set_host_ports(Redirect *redirect, char *const *members, const char *const *ports,
                             GError **error);
bool redirect_listens_on(const Redirect *redirect, unsigned port);
/* Whether there is a chain for attempt_queue_open(). */
bool redirect_has_attempt_rules(const Redirect *redirect);
/* DNS, then TCP for each family. There are none unless it has begun. */
const int *redirect_listeners(const Redirect *redirect, size_t *count);

/* In the present network namespace. */
bool network_run_ip(const char *commands, GError **error);
