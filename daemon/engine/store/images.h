/* Importing, listing and removing images. */
#pragma once

#include "common/base/cleanup.h"

int method_import_image(sd_bus_message *message, void *data, sd_bus_error *unused);
int method_remove_image(sd_bus_message *message, void *data, sd_bus_error *unused);
int method_list_images(sd_bus_message *message, void *data, sd_bus_error *unused);
