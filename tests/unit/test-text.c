#include "common/base/error.h"
#include "common/base/names.h"
#include "common/base/quantity.h"
#include "common/base/text.h"
#include "common/wire/bus-message.h"

static void assert_text(char *made, const char *expected) {
    g_assert_cmpstr(made, ==, expected);
    g_assert_true(text_is_valid(made));
    g_free(made);
}

static void test_escaping(void) {
    assert_text(text_escape("é a\tb\n\x1b[2J\x7f\xff\xC2\x9B"),
                "é a\\x09b\\n\\x1b[2J\\x7f\\xff\\u009b");
    assert_text(
        text_escape((const char[]){'\xE2', '\x80', '\xAE', '\xEF', '\xBF', '\xBF', '\xC3', 0}),
        "\\u202e\\uffff\\xc3");
    assert_text(text_escape_except("a\tb\n\a", "\n\t"), "a\tb\n\\x07");
}

static void test_bytes_as_text(void) {
    assert_text(text_from_bytes("a\0\xff\xEF\xBF\xBFz", 7), "a���z");
    assert_text(text_from_bytes(NULL, 0), "");
    assert_text(text_tail("aéèz", 6, 3), "éèz");
    assert_text(text_tail("ab", 2, 512), "ab");
}

static void test_errors_keep_their_lines(void) {
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_REFUSED, "bad %s", "x\ny");
    error_add_hint(&error, "try %s", "\x1b");
    error_add_context(&error, "in %s", "f");
    auto_bus_error on_bus = SD_BUS_ERROR_NULL;
    g_autoptr(GError) received = NULL;
    error_to_bus(error, &on_bus);
    error_from_bus(&received, &on_bus);
    g_assert_error(received, CORDON_ERROR, ERROR_REFUSED);
    g_assert_cmpstr(received->message, ==, "in f: bad x\\ny\ntry \\x1b");
}

static void test_names_and_sizes(void) {
    g_autofree char *longest = g_strnfill(NAME_MAX_LENGTH, 'a');
    g_autofree char *too_long = g_strnfill(NAME_MAX_LENGTH + 1, 'a');
    g_assert_true(name_check("workspace", longest, NULL) &&
                  name_check("workspace", "9A.b_c-d", NULL));
    const char *const bad[] = {"", "-a", ".", "..", "a/b", "a b", "a\n", "é", "a%h", too_long};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        g_assert_false(name_check("workspace", bad[i], NULL));
    assert_text(format_bytes(0), "0B");
    assert_text(format_bytes(1536 * MIB), "1.5G");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/escaping", test_escaping);
    g_test_add_func("/text/bytes", test_bytes_as_text);
    g_test_add_func("/text/errors", test_errors_keep_their_lines);
    g_test_add_func("/text/names", test_names_and_sizes);
    return g_test_run();
}
