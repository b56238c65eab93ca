#include "helpers/review/journal.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/process.h"
#include "common/wire/work.h"
#include "helpers/review/below.h"
#include "helpers/review/refs.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"

typedef struct {
    GVariant *moves;
    const char *branch[2], *commit[2]; /* before and after */
    const char *staged;
} Journal;

static void journal_clear(Journal *journal) {
    g_variant_unref(journal->moves);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Journal, journal_clear)

static Journal journal_read(GVariant *variant) {
    Journal journal = {0};
    g_variant_get(variant, "(@a(ayayay)^&ay^&ay^&ay^&ay^&ay)", &journal.moves, &journal.branch[0],
                  &journal.branch[1], &journal.commit[0], &journal.commit[1], &journal.staged);
    return journal;
}

static const char *or_none(const char *text) {
    return text ? text : "";
}

GVariant *journal_new(GVariantBuilder *moves, const char *old_branch, const char *new_branch,
                      const char *old_commit, const char *new_commit) {
    g_autofree char *staged = g_strcmp0(old_commit, new_commit) != 0
                                  ? process_check((Process){GIT("write-tree")}, NULL)
                                  : NULL;
    return g_variant_ref_sink(g_variant_new(
        "(a(ayayay)^ay^ay^ay^ay^ay)", moves, or_none(old_branch), or_none(new_branch),
        or_none(old_commit), or_none(new_commit), or_none(staged ? staged : old_commit)));
}

static bool is_either(const char *now, const char *const *both) {
    return g_str_equal(or_none(now), both[0]) || g_str_equal(or_none(now), both[1]);
}

bool journal_can_take_back(GVariant *variant, GError **error) {
    g_auto(Journal) journal = journal_read(variant);
    g_autoptr(Refs) refs = refs_of_host(error);
    if (!refs)
        return false;
    if (!is_either(refs_get(refs, BRANCH), journal.branch) ||
        !is_either(refs_get(refs, "HEAD"), journal.commit))
        return fail(error, ERROR_REFUSED, "the host has moved HEAD since the apply") ||
               hint(error, "It was on %s, at %.12s. git reflog shows what has happened since.",
                    *journal.branch[1] ? journal.branch[1] : "no branch", journal.commit[1]);
    FOR_EACH_CHILD (move, journal.moves) {
        const char *name = NULL;
        const char *ids[2];
        g_variant_get(move, "(^&ay^&ay^&ay)", &name, &ids[0], &ids[1]);
        if (!is_either(refs_get(refs, name), ids))
            return fail(error, ERROR_REFUSED, "the host has moved %s since the apply", name) ||
                   hint(error, "It was at %.12s.", ids[1]);
    }
    return true;
}

/* It keeps what is staged. */
static bool update_index(const char *from, const char *to, GError **error) {
    g_autofree char *empty = *from && *to ? NULL : empty_tree();
    if (examine(review.project, ".git/index.lock").st_mode)
        return fail(error, ERROR_REFUSED, "git is at work on the host: .git/index.lock is there") ||
               hint(error, "Try again when it has ended.");
    if (!process_succeeds(
            (Process){GIT("read-tree", "-i", "-m", *from ? from : empty, *to ? to : empty)}, NULL))
        work_say("The index has staged changes to the same files, and is left as it is; git reset "
                 "renews it.");
    return true;
}

bool journal_replay(GVariant *variant, bool backwards, GError **error) {
    g_auto(Journal) journal = journal_read(variant);
    g_autoptr(Refs) refs = refs_of_host(error);
    if (!refs)
        return false;
    const char *reason = backwards ? UNDO_REASON : APPLY_REASON;
    int from = backwards;
    int to = !backwards;
    g_autoptr(GString) commands = g_string_new(NULL);
    FOR_EACH_CHILD (move, journal.moves) {
        const char *name = NULL;
        const char *ids[2];
        g_variant_get(move, "(^&ay^&ay^&ay)", &name, &ids[0], &ids[1]);
        if (g_str_equal(or_none(refs_get(refs, name)), ids[to]))
            continue;
        if (*ids[from] && *ids[to])
            g_string_append_printf(commands, "update %s %s %s\n", name, ids[to], ids[from]);
        else
            g_string_append_printf(commands, "%s %s %s%s\n", *ids[to] ? "create" : "delete", name,
                                   ids[to], ids[from]);
    }
    /* Before the refs move, so that it is done again if this is interrupted. */
    if (!g_str_equal(journal.commit[0], journal.commit[1]) &&
        !update_index(journal.commit[from], backwards ? journal.staged : journal.commit[1], error))
        return false;
    /* The user may move a ref at any time. Each command names the id that the ref must still have,
     * and git runs them as one transaction, so in that case none of them moves. */
    if (!process_succeeds(
            (Process){GIT("update-ref", "-m", reason, "--stdin"), .input = commands->str}, error))
        return false;
    if (g_str_equal(journal.branch[0], journal.branch[1]))
        return true;
    return *journal.branch[to]
               ? process_succeeds(
                     (Process){GIT("symbolic-ref", "-m", reason, "HEAD", journal.branch[to])},
                     error)
               : process_succeeds((Process){GIT("update-ref", "-m", reason, "--no-deref", "HEAD",
                                                journal.commit[to])},
                                  error);
}
