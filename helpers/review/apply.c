/* The order of an apply. All that can fail for lack of room, or be cancelled, comes before the
 * first change to the host's files. Refs move after the files, and the layer is tidied last. */
#include "helpers/review/apply.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/wire/work.h"
#include "helpers/review/base.h"
#include "helpers/review/commits.h"
#include "helpers/review/journal.h"
#include "helpers/review/layer.h"
#include "helpers/review/place.h"
#include "helpers/review/review.h"
#include "helpers/review/undo.h"

static void refuse_conflicts(void) {
    const Change *folder = NULL; /* a refused one, which the host lacks */
    FOR_EACH (Change, change, review.changes) {
        if (!change_is_wanted(change))
            continue;
        if (folder && path_is_within(change->path, folder->path))
            change->conflict = folder->conflict;
        else if (change->conflict && S_ISDIR(change->after) && !S_ISDIR(change->before))
            folder = change;
        if (change->conflict)
            change_refuse(change, change->conflict);
    }
}

/* A branch that moved without its files would leave a tree that takes its commits back. Where the
 * two are planned apart, the plan has allowed for each conflict, and only other refusals count. */
static bool holds_up_commits(void) {
    FOR_EACH (Change, change, review.changes)
        if (change->refusal && change->class != CLASS_IGNORED &&
            (commits_go_with_files() || change->refusal != change->conflict))
            return true;
    return false;
}

static void name_held_back(void) {
    g_autofree char *last = NULL;
    FOR_EACH (Change, change, review.changes) {
        if (change->class != CLASS_PROTECTED || change->is_settled ||
            (last && path_is_within(change->path, last)))
            continue;
        g_free(last);
        last = g_strndup(change->path, change->top_length);
        work_say("Held back, since it is protected: %s; to apply it, name it", last);
    }
}

static bool prepare(bool with_commits, GVariant **journal, GError **error) {
    if (with_commits && !commits_plan(error))
        return false;
    if (!review.force)
        refuse_conflicts();
    if (with_commits && !holds_up_commits()) {
        if (!commits_import(error))
            return false;
        *journal = commits_journal();
    }
    if (!place_stage(error) || !undo_prepare(error) || !undo_begin(*journal, error))
        return false;
    /* Copying takes a while, and the user may have saved a file since it was compared. Each file's
     * stamp is therefore compared once more, and one that differs is refused. Nothing locks the
     * project, so a write between this check and the rename can still be lost. */
    place_check_again();
    return true;
}

static bool move_refs(GVariant *journal, GError **error) {
    if (journal && !journal_replay(journal, false, error))
        return context(error, "the commits stay in the layer");
    commits_report();
    FOR_EACH (Change, change, review.changes)
        change->is_settled |= change->class == CLASS_HISTORY || change->stays_in_git;
    /* What is left in the layer now builds on those commits. */
    return base_save(error);
}

bool changes_apply(bool with_commits, GError **error) {
    g_autoptr(GVariant) journal = NULL;
    if (!prepare(with_commits, &journal, error)) {
        place_clear();
        return !g_error_matches(*error, CORDON_ERROR, ERROR_CANCELLED) &&
               context(error, "nothing was applied");
    }
    unsigned applied = place_commit();
    unsigned refusals = place_report("Not applied");
    work_say("Applied %u change%s.", applied, applied == 1 ? "" : "s");
    name_held_back();
    bool holds_up = with_commits && holds_up_commits();
    if (with_commits && !holds_up)
        move_refs(journal, error);
    /* What has been applied must leave the layer even so. */
    auto_fd kept = undo_end(with_commits && !holds_up);
    if (!layer_tidy(false, kept, *error ? NULL : error) || *error)
        return false;
    return refusals == 0 ||
           fail(error, ERROR_REFUSED, "%u change%s not applied%s", refusals,
                refusals == 1 ? " was" : "s were",
                holds_up && commits_move_any() ? ", nor any commit" : "") ||
           hint(error,
                "They stay in the layer. For each PATH, cordon apply %s --force PATH takes the "
                "workspace's, and cordon discard %s PATH keeps the host's.",
                review.workspace, review.workspace);
}
