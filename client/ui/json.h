#pragma once

#include <jansson.h>

#include "common/base/cleanup.h"

/* Prints an a{sv}, or an array of them, with the keys in snake_case. */
void json_print(GVariant *value);
void json_print_line(GVariant *value);
/* Of a{sv}. */
void json_print_list(GPtrArray *list);
/* With its newline. */
char *json_format_line(GVariant *value);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)
