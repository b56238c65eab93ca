/* Rows of text in aligned columns. Every cell is escaped. */
#pragma once

#include "common/base/cleanup.h"

GPtrArray *table_new(void);

/* A NULL cell ends the row. A row's last cell does not widen its column. */
void table_add(GPtrArray *table, const char *const *cells);
#define table_row(table, ...) table_add(table, (const char *[]){__VA_ARGS__, NULL})

void table_print(GPtrArray *table);
