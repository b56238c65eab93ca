/* The input is an entry of guard.allow, one of guard.deny, and from the third line on a command. */
#include "common/base/shell-split.h"
#include "common/spec/guard.h"
#include "tests/fuzz/fuzz.h"

static GuardVerdict check(const Spec *spec, const char *before, const char *command,
                          const char *after) {
    g_autofree char *whole = g_strconcat(before, command, after, NULL);
    g_autofree char *reason = NULL;
    GuardVerdict verdict = guard_check(spec, whole, &reason);
    g_assert_true((verdict == GUARD_RUN) == !reason);
    return verdict;
}

static void check_quoting(const char *text) {
    g_autofree char *quoted = g_shell_quote(text);
    const char *obstacle = NULL;
    g_autoptr(GPtrArray) parts = shell_split(quoted, &obstacle);
    g_assert_null(obstacle);
    g_assert_cmpuint(parts->len, ==, 1);
    const ShellPart *part = parts->pdata[0];
    g_assert_cmpuint(part->words->len, ==, 1);
    g_assert_cmpstr(part->words->pdata[0], ==, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_auto(GStrv) lines = lines_of(data, size);
    if (g_strv_length(lines) < 3)
        return 0;
    g_autoptr(Spec) spec = spec_new();
    g_assert_true(spec_set_text(spec, KEY_GUARD_MODE, "on", NULL));
    g_assert_true(spec_set_text(spec, KEY_GUARD_DENY, "rm", NULL));
    spec_set_text(spec, KEY_GUARD_ALLOW, lines[0], NULL);
    spec_set_text(spec, KEY_GUARD_DENY, lines[1], NULL);

    g_autofree char *command = g_strjoinv("\n", lines + 2);
    check(spec, "", command, "");
    /* No text around a denied command gets it through. */
    g_assert_cmpint(check(spec, "rm x;", command, ""), ==, GUARD_DENY);
    g_assert_cmpint(check(spec, "", command, "\n\nrm x"), ==, GUARD_DENY);
    check_quoting(command);
    return 0;
}
