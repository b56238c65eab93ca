#include "helpers/review/place.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/base/error.h"
#include "common/wire/work.h"
#include "helpers/review/below.h"
#include "helpers/review/changes.h"
#include "helpers/review/review.h"

enum { NAMED_MAX = 50 };

static int staging = -1;

void place_clear(void) {
    auto_fd folder = open_below(review.project, STAGING, O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) names = list_folder(review.project, STAGING);
    FOR_EACH (char, name, names)
        unlinkat(folder, name, 0);
    unlinkat(review.project, STAGING, AT_REMOVEDIR);
    fd_clear(&staging);
}

bool place_stage(GError **error) {
    place_clear();
    if (mkdirat(review.project, STAGING, 0700) < 0 ||
        (staging = open_below(review.project, STAGING, O_RDONLY | O_DIRECTORY)) < 0)
        return fail_errno(error, "cannot write in %s", review.project_path);
    for (guint i = 0; i < review.changes->len; i++) {
        const Change *change = review.changes->pdata[i];
        g_autofree char *name = g_strdup_printf("%u", i);
        const char *path = NULL;
        int root = change_source(change, &path);
        if (change_is_wanted(change) && change->after && !S_ISDIR(change->after) &&
            !below_copy(root, path, staging, name, change->after))
            return fail_errno(error, "cannot write %s", change->path);
        if (!work_progress((double)i / review.changes->len, "copying", error))
            return false;
    }
    return syncfs(staging) == 0 || fail_errno(error, "cannot write in %s", review.project_path);
}

void place_check_again(void) {
    FOR_EACH (Change, change, review.changes)
        if (change_is_wanted(change) &&
            !stamps_equal(change->hosts, stamp_at(review.project, change->path)))
            change_refuse(change, HOST_CHANGED);
}

static bool make_way(const Change *change) {
    if (!change->before || (change->after && S_ISDIR(change->before) == S_ISDIR(change->after)))
        return true;
    const char *name = NULL;
    auto_fd folder = open_parent(review.project, change->path, &name);
    return folder >= 0 && unlinkat(folder, name, S_ISDIR(change->before) ? AT_REMOVEDIR : 0) == 0;
}

static bool put_in_place(guint index) {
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

static const char *describe_errno(void) {
    return errno == ELOOP       ? "its path holds a link"
           : errno == EXDEV     ? "the host has a file system mounted there"
           : errno == ENOENT    ? "the host does not have its folder"
           : errno == ENOTEMPTY ? "the host has a folder there, with files that stay"
                                : g_strerror(errno);
}

unsigned place_commit(void) {
    unsigned placed = 0;
    for (guint i = review.changes->len; i-- > 0;) {
        Change *change = review.changes->pdata[i];
        if (!change_is_wanted(change) || make_way(change))
            continue;
        /* It holds something that is held back, which is reported by itself. */
        if (errno == ENOTEMPTY && !change->after)
            change->is_selected = false;
        else
            change_refuse(change, describe_errno());
    }
    for (guint i = 0; i < review.changes->len; i++) {
        Change *change = review.changes->pdata[i];
        if (change_is_wanted(change) && !(change->is_settled = put_in_place(i)))
            change_refuse(change, describe_errno());
        placed += change->is_settled;
    }
    place_clear();
    /* The other copies go next. */
    syncfs(review.project);
    return placed;
}

unsigned place_report(const char *lead) {
    unsigned count = 0;
    FOR_EACH (Change, change, review.changes)
        if (change->refusal && count++ < NAMED_MAX)
            work_say("%s: %s: %s", lead, change->path, change->refusal);
    return count;
}
