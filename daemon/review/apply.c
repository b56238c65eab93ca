/* New contents are first staged in the project, where a full disk or a cancellation changes
 * nothing. Renames then put them in place. A change that has arrived is no change any more, so
 * after a crash the same command does the rest. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>

#include "common/error.h"
#include "common/path.h"
#include "common/quantity.h"
#include "daemon/review/review.h"

enum { NAMED_MAX = 50 };

static unsigned refusals;

static void refuse(Change *change, const char *why) {
    change->is_selected = false;
    if (refusals++ < NAMED_MAX)
        work_say("Not applied: %s: %s", change->path, why);
}

static bool is_wanted(const Change *change) {
    return change->is_selected && change->class != CLASS_HISTORY;
}

static void remove_staging(void) {
    auto_fd staging = open_below(review.project, STAGING, O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) names = list_folder(review.project, STAGING);
    FOR_EACH (char, name, names)
        unlinkat(staging, name, 0);
    unlinkat(review.project, STAGING, AT_REMOVEDIR);
}

static bool stage(int staging, const char *name, const Change *change) {
    if (S_ISLNK(change->after)) {
        g_autofree char *target = read_link(review.upper, change->path);
        return symlinkat(target, staging, name) == 0;
    }
    auto_fd from = open_file(review.upper, change->path);
    auto_fd to =
        from < 0 ? -1 : openat(staging, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct stat status;
    ssize_t size = -1;
    while (to >= 0 && (size = sendfile(to, from, NULL, GIB)) > 0)
        continue;
    /* Its time too, so that what was built inside is still up to date. */
    return size == 0 && fchmod(to, change->after & ACCESSPERMS) == 0 && fstat(from, &status) == 0 &&
           futimens(to, (struct timespec[]){status.st_atim, status.st_mtim}) == 0;
}

static bool stage_all(int *staging, GError **error) {
    remove_staging();
    if (mkdirat(review.project, STAGING, 0700) < 0 ||
        (*staging = open_below(review.project, STAGING, O_RDONLY | O_DIRECTORY)) < 0)
        return fail_errno(error, "nothing was applied: cannot write in %s", review.project_path);
    for (guint i = 0; i < review.changes->len; i++) {
        const Change *change = review.changes->pdata[i];
        g_autofree char *name = g_strdup_printf("%u", i);
        if (is_wanted(change) && change->after && !S_ISDIR(change->after) &&
            !stage(*staging, name, change))
            return fail_errno(error, "nothing was applied: cannot write %s", change->path);
        if (!work_progress((double)i / review.changes->len, "copying", error))
            return false;
    }
    return syncfs(*staging) == 0 ||
           fail_errno(error, "nothing was applied: cannot write in %s", review.project_path);
}

static bool make_way(const Change *change) {
    const char *name = NULL;
    auto_fd folder = open_parent(review.project, change->path, &name);
    bool is_in_the_way =
        change->before && (!change->after || S_ISDIR(change->before) != S_ISDIR(change->after));
    return !is_in_the_way ||
           (folder >= 0 && unlinkat(folder, name, S_ISDIR(change->before) ? AT_REMOVEDIR : 0) == 0);
}

static bool put_in_place(int staging, guint index) {
    const Change *change = review.changes->pdata[index];
    const char *name = NULL;
    auto_fd folder = change->after ? open_parent(review.project, change->path, &name) : -1;
    g_autofree char *staged = g_strdup_printf("%u", index);
    if (folder < 0)
        return !change->after;
    if (!S_ISDIR(change->after))
        return renameat(staging, staged, folder, name) == 0;
    mkdirat(folder, name, change->after & ALLPERMS);
    auto_fd made = open_below(folder, name, O_RDONLY | O_DIRECTORY);
    return made >= 0 && fchmod(made, change->after & ALLPERMS) == 0;
}

/* Staging takes a while, and the host may have been at work. */
static void refuse_conflicts(void) {
    FOR_EACH (Change, change, review.changes) {
        struct stat now =
            is_wanted(change) ? examine(review.project, change->path) : (struct stat){0};
        if (is_wanted(change) && (change->conflicts || (now.st_mode && !S_ISDIR(now.st_mode) &&
                                                        layer_is_outdated(change->path, &now))))
            refuse(change, "the host has changed it meanwhile");
    }
}

static unsigned commit(int staging) {
    unsigned applied = 0;
    for (guint i = review.changes->len; i-- > 0;) {
        Change *change = review.changes->pdata[i];
        if (!is_wanted(change) || make_way(change))
            continue;
        /* It holds something that is held back, which is reported by itself. */
        if (errno == ENOTEMPTY && !change->after)
            change->is_selected = false;
        else
            refuse(change, strerror(errno));
    }
    for (guint i = 0; i < review.changes->len; i++) {
        Change *change = review.changes->pdata[i];
        if (is_wanted(change) && !(change->is_settled = put_in_place(staging, i)))
            refuse(change, errno == ELOOP   ? "its path holds a link"
                           : errno == EXDEV ? "the host has a file system mounted there"
                                            : strerror(errno));
        applied += change->is_settled;
    }
    return applied;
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

bool changes_apply(bool force, bool with_commits, GError **error) {
    auto_fd staging = -1;
    bool is_staged = stage_all(&staging, error);
    if (is_staged && !force)
        refuse_conflicts();
    unsigned applied = is_staged ? commit(staging) : 0;
    remove_staging();
    if (!is_staged)
        return false;
    /* The layer's copies go next. */
    syncfs(review.project);
    work_say("Applied %u change%s.", applied, applied == 1 ? "" : "s");
    name_held_back();
    if (refusals > 0)
        return fail(error, ERROR_REFUSED, "%u change%s not applied%s", refusals,
                    refusals == 1 ? " was" : "s were", with_commits ? ", nor any commit" : "") ||
               hint(error,
                    "They stay in the layer. For each PATH, cordon apply %s --force PATH takes the "
                    "workspace's, "
                    "and cordon discard %s PATH keeps the host's.",
                    review.workspace, review.workspace);
    if (with_commits && !commits_apply(error))
        return false;
    FOR_EACH (Change, change, review.changes)
        change->is_settled |= change->class == CLASS_HISTORY && with_commits;
    return true;
}
