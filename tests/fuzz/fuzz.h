/* What the libFuzzer targets share. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/base/variant.h"
#include "common/plan/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes the place of a function that meson.build names, so that a target touches nothing. */
#define WRAP(type, name, ...)                                                                      \
    type stand_in_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                    \
    type stand_in_##name(__VA_ARGS__)

static inline GStrv lines_of(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    return g_strsplit(text, "\n", -1);
}

/* Safe for the bus, the journal and a terminal. */
static inline void assert_printable(const char *text) {
    g_autofree char *escaped = text_escape_except(text, "\n");
    g_assert_true(text_is_valid(text));
    g_assert_cmpstr(escaped, ==, text);
}

static inline void assert_explained(bool accepted, const GError *error) {
    g_assert_true(accepted == !error);
    if (error)
        assert_printable(error->message);
}

/* Of an owner who may mount from /home/ana and /srv. */
static inline Plan *plan_for_ana(Spec *spec, const Policy *policy, GError **error) {
    static Account *owner;
    if (!owner) {
        g_autoptr(GVariant) account = g_variant_parse(
            ACCOUNT_VARIANT_TYPE,
            "(1000, 1000, 'ana', '/home/ana', [1000], '/home/ana', ['/home/ana', '/srv'], "
            "['/home/ana/.config/cordon'])",
            NULL, NULL, NULL);
        owner = account_from_variant(account);
    }
    g_assert_true(spec_set_text(spec, KEY_PROJECT, "/srv/project", NULL));
    return plan_make("0123456789ab", "demo", spec, owner, policy, error);
}

/* What the client sends, the daemon must read as the same. */
static inline void assert_spec_survives(const Spec *spec) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) sent = g_variant_ref_sink(spec_to_variant(spec));
    g_autoptr(Spec) received = spec_from_variant(sent, &error);
    g_assert_no_error(error);
    g_autoptr(GVariant) again = g_variant_ref_sink(spec_to_variant(received));
    g_assert_cmpvariant(sent, again);
}
