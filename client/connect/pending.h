/* A call to the daemon whose answer is waited for later, so that both sides can work meanwhile. */
#pragma once

#include "common/base/cleanup.h"

typedef struct {
    sd_bus *bus; /* NULL if no call was made */
    sd_bus_slot *slot;
    sd_bus_message *reply;
    GError *error; /* if it could not be sent */
} Pending;

/* As daemon_call(). `pending` must stay in its place until it is cleared. */
void pending_call(Pending *pending, sd_bus *bus, const char *path, const char *interface,
                  const char *method, GVariant *arguments);
/* Gives the reply's values as a tuple. Not from within a handler of that bus. */
GVariant *pending_wait(Pending *pending, GError **error);

void pending_clear(Pending *pending);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pending, pending_clear)
