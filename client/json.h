#pragma once

#include "common/cleanup.h"

/* Prints a workspace's properties, or an array of them, with the keys in snake_case. */
void json_print(GVariant *value);
