#include "common/base/dict-type.h"

#define SAMPLE_FIELDS(F)                                                                           \
    F(TEXT, name, "name")                                                                          \
    F(OPTIONAL_TEXT, nickname, "nickname")                                                         \
    F(BYTES, path, "path")                                                                         \
    F(TEXTS, words, "words")                                                                       \
    F(BYTES_LIST, argv, "argv")                                                                    \
    F(VALUE, pairs, "pairs", "a{ss}")                                                              \
    F(FLAG, is_set, "set")                                                                         \
    F(INT32, code, "code")                                                                         \
    F(UINT32, runs, "runs")                                                                        \
    F(INT64, time, "time")                                                                         \
    F(UINT64, size, "size")                                                                        \
    F(NUMBER, cpus, "cpus")
DICT_TYPE(Sample, sample, SAMPLE_FIELDS)

static GVariant *parse(const char *text) {
    return g_variant_parse(G_VARIANT_TYPE_VARDICT, text, NULL, NULL, NULL);
}

static void test_round_trip(void) {
    GVariant *given =
        parse("{'name': <'a'>, 'nickname': <''>, 'path': <b'\\377'>, 'words': <['x', 'y']>,"
              " 'argv': <[b'sh']>, 'pairs': <{'k': 'v'}>, 'set': <true>, 'code': <-1>,"
              " 'runs': <uint32 2>, 'time': <int64 -3>, 'size': <uint64 18446744073709551615>, "
              "'cpus': <0.5>}");
    g_autofree char *before = g_variant_print(given, true);
    g_auto(Sample) sample = sample_read(given);
    g_variant_unref(given);
    g_assert_cmpstr(sample.words[1], ==, "y");
    g_assert_cmpuint(sample.size, ==, G_MAXUINT64);
    g_autoptr(GVariant) packed = g_variant_ref_sink(sample_pack(&sample));
    g_autofree char *after = g_variant_print(packed, true);
    g_assert_cmpstr(after, ==, before);
}

static void test_missing_and_ill_typed(void) {
    g_autoptr(GVariant) given =
        parse("{'name': <1>, 'pairs': <['x']>, 'words': <'x'>, 'new': <true>}");
    GVariant *dicts[] = {given, NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(dicts); i++) {
        g_auto(Sample) sample = sample_read(dicts[i]);
        g_assert_cmpstr(sample.name, ==, "");
        g_assert_null(sample.nickname);
        g_assert_null(sample.words[0]);
        g_assert_null(sample.pairs);
        g_assert_false(sample.is_set);
    }
}

static void test_null_is_left_out(void) {
    g_autoptr(GVariant) packed = g_variant_ref_sink(sample_pack(&(Sample){.name = "a"}));
    g_assert_true(g_variant_lookup(packed, "name", "&s", NULL));
    g_assert_false(g_variant_lookup(packed, "nickname", "&s", NULL));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dict-type/round-trip", test_round_trip);
    g_test_add_func("/dict-type/missing-and-ill-typed", test_missing_and_ill_typed);
    g_test_add_func("/dict-type/null-is-left-out", test_null_is_left_out);
    return g_test_run();
}
