#include "client/table.h"

#include <stdio.h>

#include "common/text.h"

enum { COLUMNS_MAX = 8, GAP = 2 };

GPtrArray *table_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

void table_add(GPtrArray *table, const char *const *cells) {
    GStrv row = g_new0(char *, COLUMNS_MAX + 1);
    for (size_t column = 0; column < COLUMNS_MAX && cells[column]; column++)
        row[column] = text_escape(cells[column]);
    g_ptr_array_add(table, row);
}

void table_print(GPtrArray *table) {
    glong widths[COLUMNS_MAX] = {0};
    FOR_EACH (char *, row, table)
        for (size_t column = 0; row[column] && row[column + 1]; column++)
            widths[column] = MAX(widths[column], g_utf8_strlen(row[column], -1));
    FOR_EACH (char *, row, table) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (size_t column = 0; row[column]; column++)
            g_string_append_printf(
                line, "%s%*s", row[column],
                (int)MAX(widths[column] - g_utf8_strlen(row[column], -1), 0) + GAP, "");
        puts(g_strchomp(line->str));
    }
}
