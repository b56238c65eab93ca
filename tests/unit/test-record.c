#include "common/base/variant.h"
#include "common/spec/edition.h"
#include "daemon/engine/core/record.h"
#include "tests/unit/helpers.h"

/* As format 1 wrote it. Every later version must go on opening this file, unchanged. */
static GVariant *load_fixture(void) {
    g_autoptr(GError) error = NULL;
    GVariant *dict = variant_load(g_test_get_filename(G_TEST_DIST, "fixtures", "record-1", NULL),
                                  G_VARIANT_TYPE_VARDICT, &error);
    g_assert_no_error(error);
    return dict;
}

static void test_format_1_opens_whole(void) {
    g_autoptr(GVariant) stored = load_fixture();
    g_autoptr(GError) error = NULL;
    g_autoptr(Record) record = record_from_variant("0123456789ab", stored, &error);
    g_assert_no_error(error);
    g_assert_cmpstr(record->name, ==, "demo");
    g_assert_cmpint(record->setup, ==, SETUP_DONE);
    g_assert_cmpuint(edition_of_spec(record->spec), ==, FIRST_EDITION);
    g_assert_cmpuint(edition_of_boundary(record->boundary), ==, FIRST_EDITION);
    g_autoptr(GVariant) again = g_variant_ref_sink(record_to_variant(record));
    g_assert_cmpvariant(again, stored);
}

static void test_a_missing_field_or_a_newer_format_is_refused(void) {
    static const char *const needed[] = {"version", "name",     "owner",  "spec",
                                         "setup",   "boundary", "limits", NULL};
    g_autoptr(GVariant) stored = load_fixture();
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
        GVariantDict changed = G_VARIANT_DICT_INIT(stored);
        if (needed[i])
            g_variant_dict_remove(&changed, needed[i]);
        else
            g_variant_dict_insert(&changed, "version", "u", 1000);
        g_autoptr(GVariant) dict = g_variant_ref_sink(g_variant_dict_end(&changed));
        g_autoptr(GError) error = NULL;
        g_assert_null(record_from_variant("0123456789ab", dict, &error));
        assert_error_says(error, needed[i] ? "" : "newer");
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/record/format-1", test_format_1_opens_whole);
    g_test_add_func("/record/refused", test_a_missing_field_or_a_newer_format_is_refused);
    return g_test_run();
}
