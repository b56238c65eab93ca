#include "common/spec/guard.h"
#include "tests/unit/helpers.h"

#define LISTS "guard: {mode: on, allow: [ls, git, echo, cat, 'npm run *', 'make *test'], "

static const struct {
    const char *command;
    GuardVerdict with_deny, without_deny;
} cases[] = {
#define RUNS GUARD_RUN, GUARD_RUN
#define ASKED GUARD_ASK, GUARD_ASK
#define OPAQUE GUARD_DENY, GUARD_ASK
    {"ls", RUNS},
    {"  ls   -l  ", RUNS},
    {"ls; git status && echo a || cat b | cat & ls\nls", RUNS},
    {"echo 'a; rm x' \"b && rm y\" c\\;rm", RUNS},
    {"echo '$(rm x)' '`rm x`'", RUNS},
    {"ls 2>&1 >out &>all <in", RUNS},
    {"ls # ; rm x", RUNS},
    {"echo $HOME ${HOME} \"$?\"", RUNS},
    {"ls *.c", RUNS},
    {"l\\\ns", RUNS},
    {"npm run build --watch", RUNS},
    {"make unit-test", RUNS},
    {"git pushy", RUNS},
    {"lsof", ASKED},
    {"./ls", ASKED},
    {"rmdir x", ASKED},
    {"npm run", ASKED},
    {"make test install", ASKED},
    {"xmake test", ASKED},
    {"ls; curl x", ASKED},
    {"'ls -l'", ASKED},
    {">file", ASKED},
    {"bash script.sh", ASKED},
    {"rm x", OPAQUE},
    {"ls; rm x", OPAQUE},
    {"ls&rm x", OPAQUE},
    {"ls |& rm x", OPAQUE},
    {"ls\nrm x", OPAQUE},
    {"ls a#b; rm x", OPAQUE},
    {"ls >&-#c\nrm x", OPAQUE},
    {"r'm' x", OPAQUE},
    {"\\rm x", OPAQUE},
    {"/bin/rm x", OPAQUE},
    {"2>err rm x", OPAQUE},
    {"git  \"push\" origin", GUARD_DENY, GUARD_RUN},
    {"git commit --no-verify", GUARD_DENY, GUARD_RUN},
    {"git $ACTION", GUARD_DENY, GUARD_RUN},
    {"git {push,origin}", GUARD_DENY, GUARD_RUN},
    {"echo $(ls)", OPAQUE},
    {"echo \"$(ls)\"", OPAQUE},
    {"echo \"$\\\n(ls)\"", OPAQUE},
    {"echo `ls`", OPAQUE},
    {"echo \"`ls`\"", OPAQUE},
    {"echo ${x:=y}", OPAQUE},
    {"echo $'\\''; ls", OPAQUE},
    {"cat <(ls)", OPAQUE},
    {"cat <<END\nls\nEND", OPAQUE},
    {"(ls)", OPAQUE},
    {"{ ls; }", OPAQUE},
    {"eval ls", OPAQUE},
    {"sh -c ls", OPAQUE},
    {"env /bin/bash -ec ls", OPAQUE},
    {"echo ls | sh", OPAQUE},
    {"A=1 ls", OPAQUE},
    {"$PROGRAM", OPAQUE},
    {"if ls; then ls; fi", OPAQUE},
    {"echo 'open", OPAQUE},
    {"ls >&'$(rm x)'", OPAQUE},
    {"ls >& \\`rm\\`", OPAQUE},
    {"ls >&out 2>&1", RUNS},
    {"test -v 'a[$(rm x)]'", OPAQUE},
    {"echo 'a[$(rm x)]'; printf -v \"$_\" x", OPAQUE},
    {"git ta? -d v1", GUARD_DENY, GUARD_RUN},
    {"git add *.c", RUNS},
};

static void assert_verdict(const Spec *spec, const char *command, GuardVerdict expected) {
    g_autofree char *reason = NULL;
    GuardVerdict verdict = guard_check(spec, command, &reason);
    if (verdict != expected || (verdict == GUARD_RUN) != !reason)
        g_error("%s: verdict %d, expected %d (%s)", command, verdict, expected, reason);
}

static void test_table(void) {
    g_autoptr(Spec) strict =
        spec_of(LISTS "deny: [rm, git push, 'git *--no-verify*', 'git tag*']}");
    g_autoptr(Spec) lenient = spec_of(LISTS "deny: []}");
    g_autoptr(Spec) off = spec_of("guard: {mode: no, deny: [rm]}");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_verdict(strict, cases[i].command, cases[i].with_deny);
        assert_verdict(lenient, cases[i].command, cases[i].without_deny);
        assert_verdict(off, cases[i].command, GUARD_RUN);
    }
}

static void test_always_covers_only_that_very_command(void) {
    g_autoptr(Spec) spec = spec_of("guard: {mode: true}");
    assert_verdict(spec, "rm build", GUARD_ASK);
    g_assert_true(guard_take_answer(spec, "rm build", "always", NULL));
    assert_verdict(spec, "rm build", GUARD_RUN);
    assert_verdict(spec, "rm build /", GUARD_ASK);
    g_assert_true(spec_set_text(spec, KEY_GUARD_DENY, "rm", NULL));
    assert_verdict(spec, "rm build", GUARD_DENY);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/guard/table", test_table);
    g_test_add_func("/guard/always", test_always_covers_only_that_very_command);
    return g_test_run();
}
