#include "client/ui/table.h"

#include <libsmartcols.h>
#include <locale.h>
#include <stdio.h>

#include "common/base/text.h"

typedef struct libscols_table Columns;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Columns, scols_unref_table)

GPtrArray *table_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

void table_add(GPtrArray *table, const char *const *cells) {
    GStrv row = g_new0(char *, g_strv_length((char **)cells) + 1);
    for (size_t column = 0; cells[column]; column++)
        row[column] = text_escape(cells[column]);
    g_ptr_array_add(table, row);
}

/* For a word that says how things stand; otherwise NULL. */
static const char *colour_of(const char *word) {
    static const char *const good[] = {"running", "healthy", "ok", NULL};
    static const char *const bad[] = {"failed", "unhealthy", NULL};
    static const char *const passing[] = {"starting", "restarting", "held", "untried", NULL};
    return g_strv_contains(good, word)      ? "green"
           : g_strv_contains(bad, word)     ? "red"
           : g_strv_contains(passing, word) ? "brown" /* the terminal's yellow */
                                            : NULL;
}

static bool wants_colour(void) {
    const char *refusal = g_getenv("NO_COLOR");
    return !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
           isatty(STDOUT_FILENO);
}

static void add_line(Columns *columns, char **row) {
    while (scols_table_get_ncols(columns) < g_strv_length(row))
        if (!scols_table_new_column(columns, "", 0, 0))
            g_error("out of memory");
    struct libscols_line *line = scols_table_new_line(columns, NULL);
    for (size_t column = 0; row[column]; column++) {
        scols_line_set_data(line, column, row[column]);
        if (colour_of(row[column]))
            scols_cell_set_color(scols_line_get_cell(line, column), colour_of(row[column]));
    }
}

/* The library measures text in the current locale, and cells are UTF-8 whatever the caller's is. */
static char *format_in_utf8(Columns *columns) {
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    char *text = NULL;
    scols_print_table_to_string(columns, &text);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return text;
}

void table_print(GPtrArray *table) {
    g_autoptr(Columns) columns = scols_new_table();
    scols_table_enable_noheadings(columns, true);
    scols_table_enable_noencoding(columns, true);
    scols_table_enable_minout(columns, true);
    scols_table_enable_colors(columns, wants_colour());
    scols_table_set_column_separator(columns, "  ");
    /* Nothing is cut or wrapped to fit a terminal. */
    scols_table_set_termforce(columns, SCOLS_TERMFORCE_NEVER);
    FOR_EACH (char *, row, table)
        add_line(columns, row);
    g_autofree char *text = format_in_utf8(columns);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++)
        puts(g_strchomp(*line));
}
