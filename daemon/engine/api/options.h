/* The a{sv} of options that ends a method's arguments. */
#pragma once

#include "common/spec/spec-keys.h"

/* Reads an a{sv} of options and gives each its key's type. `allowed` ends with an empty key. */
GVariant *options_read(sd_bus_message *message, const Key *allowed, GError **error);
bool options_read_none(sd_bus_message *message, GError **error);
