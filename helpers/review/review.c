#include "helpers/review/review.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/process.h"

Review review;

bool open_project(const char *path, GError **error) {
    review.project_path = path;
    review.project = file_open_without_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    if (review.project < 0)
        return fail_errno(error, "cannot open the project %s", path);
    review.is_repository = S_ISDIR(examine(review.project, ".git").st_mode);
    /* Otherwise git would pass over a damaged repository, and work on one further up. */
    g_autofree char *above = g_path_get_dirname(path);
    if (review.is_repository)
        g_setenv("GIT_CEILING_DIRECTORIES", above, true);
    return true;
}

bool empty_scratch(GError **error) {
    return process_succeeds((Process){ARGV("rm", "-rf", SCRATCH)}, error);
}

bool make_scratch(GError **error) {
    return mkdir(SCRATCH, 0700) == 0 ||
           (empty_scratch(error) &&
            (mkdir(SCRATCH, 0700) == 0 || fail_errno(error, "cannot work in the layer")));
}

bool move_to_scratch(int folder, const char *name) {
    static unsigned count;
    g_autofree char *away = g_strdup_printf(SCRATCH "/removed-%u", count++);
    return renameat(folder, name, AT_FDCWD, away) == 0 || errno == ENOENT;
}

void change_free(void *data) {
    g_autofree Change *change = data;
    g_free(change->path);
    g_free(change->source);
}

bool change_is_wanted(const Change *change) {
    return change->is_selected && change->class != CLASS_HISTORY && !change->stays_in_git;
}

void change_refuse(Change *change, const char *why) {
    change->is_selected = false;
    change->refusal = why;
}

int change_source(const Change *change, const char **path) {
    *path = change->source ? change->source : change->path;
    return change->source ? AT_FDCWD : review.upper;
}
