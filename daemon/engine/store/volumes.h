/* Each user's named volumes. The daemon handles only their folders, never what is in them. */
#pragma once

#include "common/base/cleanup.h"

int method_list_volumes(sd_bus_message *message, void *data, sd_bus_error *unused);
int method_create_volume(sd_bus_message *message, void *data, sd_bus_error *unused);
int method_remove_volume(sd_bus_message *message, void *data, sd_bus_error *unused);
