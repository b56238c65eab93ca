/* The keeper's side of the service: it lets each launcher in, and remembers how the runs went.
 * systemd restarts the service, but before version 254 it cannot back off, so the pause is set
 * here. */
#pragma once

#include "common/wire/keeper-messages.h"
#include "daemon/keeper/overlays.h"
#include "daemon/keeper/scanner.h"

typedef struct Service Service;

Service *service_new(const Keeper *keeper, Overlays *overlays, Scanner *scanner, Sources *sources);
/* `channel` is any connection to the keeper. */
void service_on_message(Service *service, int channel, const Message *message);
void service_on_disconnect(Service *service, int channel);
void service_mark_stopped(Service *service);

/* Whether it runs, or is about to. */
bool service_is_active(const Service *service);
/* Fills in the service's fields. */
void service_describe(const Service *service, KeeperStatus *status);
