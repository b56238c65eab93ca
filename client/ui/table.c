#include "client/ui/table.h"

#include <stdio.h>

#include "common/base/text.h"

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

/* The escape sequence for a word that says how things stand, or "". */
static const char *colour_of(const char *word) {
    static const char *const good[] = {"running", "healthy", "ok", NULL};
    static const char *const bad[] = {"failed", "unhealthy", NULL};
    static const char *const passing[] = {"starting", "restarting", "held", "untried", NULL};
    const char *refusal = g_getenv("NO_COLOR");
    const char *colour = g_strv_contains(good, word)      ? "\033[32m"
                         : g_strv_contains(bad, word)     ? "\033[31m"
                         : g_strv_contains(passing, word) ? "\033[33m"
                                                          : "";
    return *colour && !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
                   isatty(STDOUT_FILENO)
               ? colour
               : "";
}

void table_print(GPtrArray *table) {
    glong widths[COLUMNS_MAX] = {0};
    FOR_EACH (char *, row, table)
        for (size_t column = 0; row[column] && row[column + 1]; column++)
            widths[column] = MAX(widths[column], g_utf8_strlen(row[column], -1));
    FOR_EACH (char *, row, table) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (size_t column = 0; row[column]; column++) {
            const char *colour = colour_of(row[column]);
            g_string_append_printf(
                line, "%s%s%s%*s", colour, row[column], *colour ? "\033[0m" : "",
                (int)MAX(widths[column] - g_utf8_strlen(row[column], -1), 0) + GAP, "");
        }
        puts(g_strchomp(line->str));
    }
}
