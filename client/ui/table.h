/* Rows of text in aligned columns. Every cell is escaped. This loads libsmartcols, so exec and run
 * must not use it. */
#pragma once

#include "common/base/cleanup.h"

GPtrArray *table_new(void);

/* A NULL cell ends the row. */
void table_add(GPtrArray *table, const char *const *cells);
#define table_row(table, ...) table_add(table, (const char *[]){__VA_ARGS__, NULL})

void table_print(GPtrArray *table);
