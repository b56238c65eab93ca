#include <stdio.h>

#include "client/ui/table.h"

static void check(GPtrArray *table, const char *expected) {
    g_autofree char *printed = NULL;
    FILE *real = stdout;
    size_t size = 0;
    stdout = open_memstream(&printed, &size);
    table_print(table);
    fclose(stdout);
    stdout = real;
    g_assert_cmpstr(printed, ==, expected);
}

static void test_plain_text(void) {
    g_autoptr(GPtrArray) table = table_new();
    check(table, "");
    table_row(table, "NAME", "SIZE");
    table_row(table, "a", "1000M", "");
    table_row(table, "", "", "a note");
    table_row(table, "longest", "1", "running");
    check(table, "NAME     SIZE\n"
                 "a        1000M\n"
                 "                a note\n"
                 "longest  1      running\n");
}

/* This program never leaves the C locale. */
static void test_widths(void) {
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "日本語", "wide");
    table_row(table, "e\u0301", "combined");
    table_row(table, "abc", "plain");
    check(table, "日本語  wide\n"
                 "e\u0301       combined\n"
                 "abc     plain\n");
}

static void test_escapes(void) {
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "\033[2J\n\xff", "x");
    table_row(table, "a", "y");
    check(table, "\\x1b[2J\\n\\xff  x\n"
                 "a              y\n");
}

static void test_many_columns(void) {
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, "1", "2", "3", "4", "5", "6", "7", "8", "9", "10");
    check(table, "1  2  3  4  5  6  7  8  9  10\n");
}

static void test_long_cells(void) {
    g_autofree char *cell = g_strnfill(5000, 'x');
    g_autofree char *expected = g_strconcat(cell, "  ", cell, "\n", NULL);
    g_autoptr(GPtrArray) table = table_new();
    table_row(table, cell, cell);
    check(table, expected);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_setenv("NO_COLOR", "1", true);
    g_test_add_func("/table/plain-text", test_plain_text);
    g_test_add_func("/table/widths", test_widths);
    g_test_add_func("/table/escapes", test_escapes);
    g_test_add_func("/table/many-columns", test_many_columns);
    g_test_add_func("/table/long-cells", test_long_cells);
    return g_test_run();
}
