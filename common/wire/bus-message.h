/* Values and errors in sd-bus messages. A program that uses none of this loads no libsystemd. */
#pragma once

#include <glib.h>
#include <systemd/sd-bus.h>

/* Reads the message's next complete value. Returns a full reference. */
GVariant *variant_read(sd_bus_message *message, GError **error);

/* Appends a value, and consumes it if it is floating. Returns as sd-bus does. */
int variant_append(sd_bus_message *message, GVariant *value);
/* Appends each member of a tuple. */
int variant_append_all(sd_bus_message *message, GVariant *tuple);

void error_to_bus(const GError *error, sd_bus_error *bus_error);
void error_from_bus(GError **error, const sd_bus_error *bus_error);

/* The bus cuts off a connection that sends 32 MiB at once. The rest is for padding. */
enum { REPLY_BYTES_MAX = 16 * 1024 * 1024 };

/* They answer a call, and return what a method handler should. `values` is a tuple, which may be
 * floating, or NULL. */
int message_return(sd_bus_message *message, GVariant *values);
int message_fail(sd_bus_message *message, const GError *error);

/* About its size in bytes, which sd-bus does not tell; `most` if it is larger, or has very many
 * values. The message must be rewound afterwards. */
size_t message_weigh(sd_bus_message *message, size_t most);

/* For GLib's containers. */
static inline void message_unref(void *message) {
    sd_bus_message_unref(message);
}
