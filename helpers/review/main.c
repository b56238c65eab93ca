/* cordon-review compares a workspace's layer with its project, and applies or discards the changes.
 * It is a worker (see common/wire/work.h), and the keeper runs it before each mount of the layer to
 * record the base, or to exchange files with a copy (copy.h). It follows no link, in the layer or
 * in the project. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/host-paths.h"
#include "common/base/path.h"
#include "common/wire/work.h"
#include "common/wire/worker-messages.h"
#include "helpers/review/apply.h"
#include "helpers/review/base.h"
#include "helpers/review/below.h"
#include "helpers/review/changes.h"
#include "helpers/review/classify.h"
#include "helpers/review/copy.h"
#include "helpers/review/layer.h"
#include "helpers/review/patch.h"
#include "helpers/review/refs.h"
#include "helpers/review/review.h"
#include "helpers/review/undo.h"

static bool diff(const ReviewRequest *request, GError **error) {
    FOR_EACH (Change, change, review.changes)
        change->is_selected = change->class != CLASS_PROTECTED;
    const char *output = request->output;
    auto_fd file = work_open_output(output, error);
    if (file < 0 || !patch_write(file, request->stat, error))
        return false;
    work_end_output(output, file);
    return true;
}

static bool select_named(const char *written, bool applying, GError **error) {
    g_autofree char *absolute = path_expand(written, "/", review.project_path);
    const char *named = path_below(absolute, review.project_path);
    bool is_found = false;
    bool names_protected = named && *named && path_is_protected(named);
    FOR_EACH (Change, change, review.changes) {
        bool is_within = named && (!*named || path_is_within(change->path, named));
        /* What is named may need new folders. */
        bool is_above = named && applying && path_is_within(named, change->path) &&
                        S_ISDIR(change->after) && !S_ISDIR(change->before);
        is_found |= is_within;
        change->is_selected |=
            is_above ||
            (is_within && (!applying || change->class != CLASS_PROTECTED || names_protected));
    }
    return is_found || (named && !*named) ||
           fail(error, ERROR_NOT_FOUND, "there is no change at %s", written) ||
           hint(error, "cordon diff %s --stat lists them, from the project's top.",
                review.workspace);
}

/* A repository's own files make sense only together. */
static bool select_all_history(void) {
    bool any = false;
    FOR_EACH (Change, change, review.changes)
        any |= change->class == CLASS_HISTORY && change->is_selected && strchr(change->path, '/') &&
               !g_str_has_prefix(change->path, ".git/hooks");
    FOR_EACH (Change, change, review.changes)
        if (change->class == CLASS_HISTORY)
            change->is_selected = any;
    return any;
}

static bool settle(const char *const *paths, bool applying, GError **error) {
    for (size_t i = 0; i == 0 || (paths[0] && paths[i]); i++)
        if (!select_named(paths[0] ? paths[i] : ".", applying, error))
            return false;
    bool with_commits = select_all_history();
    if (applying)
        return changes_apply(with_commits, error);
    unsigned count = 0;
    FOR_EACH (Change, change, review.changes)
        count += (change->is_settled = change->is_selected) && change->class != CLASS_HISTORY;
    mkdir(SCRATCH "/discarded", 0700);
    auto_fd discarded = open_below(AT_FDCWD, SCRATCH "/discarded", O_RDONLY | O_DIRECTORY);
    if (!layer_tidy(true, discarded, error))
        return false;
    work_say("Discarded %u change%s.", count, count == 1 ? "" : "s");
    return true;
}

static bool act(const ReviewRequest *request, GError **error) {
    bool is_diff = g_str_equal(request->action, CHANGES_DIFF);
    base_load();
    /* An older layer relies on change times, which an apply alters, so they become a base first. */
    if (!is_diff && access(BASE, F_OK) < 0) {
        g_autoptr(Refs) saved = refs_of_base();
        if (!base_save(error))
            return false;
    }
    if (request->undo)
        return undo_run(error);
    if (!changes_find(error) || !changes_classify(request->boundary, error))
        return false;
    return is_diff ? diff(request, error)
                   : settle(request->paths, g_str_equal(request->action, CHANGES_APPLY), error);
}

static bool work(const ReviewRequest *request, GError **error) {
    if (g_str_equal(request->action, REVIEW_KEEP_UNDO))
        return undo_keep(request->from, request->to, request->project, error);
    review.workspace = request->workspace;
    review.force = request->force;
    if (!open_project(request->project, error))
        return false;
    g_autofree char *path = g_build_filename(request->to, REVIEW_PART, NULL);
    auto_fd layer = file_open_without_links(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (layer < 0 || fchdir(layer) < 0)
        return fail_errno(error, "cannot open the layer");
    review.upper = file_open_without_links(AT_FDCWD, "upper", O_RDONLY | O_DIRECTORY);
    if (review.upper < 0)
        return fail(error, ERROR_NOT_FOUND, "%s has not run in review mode", review.workspace);
    return make_scratch(error) && act(request, error);
}

/* In the layer's folder, while the layer is not mounted. */
static bool record_base(const char *project, GError **error) {
    review.upper = file_open_without_links(AT_FDCWD, "upper", O_RDONLY | O_DIRECTORY);
    if (review.upper < 0)
        return fail_errno(error, "cannot open the layer");
    if (!open_project(project, error) || !make_scratch(error) || !refs_freeze(error))
        return false;
    base_record();
    return base_save(error);
}

static bool open_layer_of_copy(const Plan *plan, GError **error) {
    g_autofree char *files = files_path(plan->id);
    g_autofree char *upper = g_build_filename(files, REVIEW_PART, "upper", NULL);
    /* That keeps what takes back a run's apply. */
    g_autofree char *held = held_store_path(plan->owner->uid);
    if (g_mkdir_with_parents(held, 0700) < 0 || g_mkdir_with_parents(upper, 0700) < 0 ||
        chdir(upper) < 0 || chdir("..") < 0 ||
        (review.upper = file_open_without_links(AT_FDCWD, "upper", O_RDONLY | O_DIRECTORY)) < 0)
        return fail_errno(error, "cannot open the layer");
    /* Refs that are fetched make sense only beside all the others. */
    return make_scratch(error) && (access(BASE_REFS, F_OK) == 0 || refs_freeze(error));
}

/* What has been fetched stays known after a failure, so the next try goes on from there. */
static bool exchange(const char *id, const char *destination, bool sends, GError **error) {
    static Copy copy;
    g_autofree char *path = runtime_path(id, "plan");
    const Plan *plan = plan_load(path, error);
    if (!plan)
        return false;
    const PlanMount *mount = NULL;
    FOR_EACH (PlanMount, each, plan->mounts)
        if (each->kind == MOUNT_HOST && g_str_equal(each->destination, destination))
            mount = each;
    if (!mount)
        return fail(error, ERROR_NOT_FOUND, "nothing is mounted at %s", destination);
    bool has_layer = plan_reviews(plan, mount);
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    if (!open_project(mount->source, error) || !copy_open(&copy, plan, mount, error) ||
        (has_layer && !open_layer_of_copy(plan, error)))
        return false;
    bool is_done = copy_fetch(&copy, error) && (!sends || !has_layer || refs_freeze(error)) &&
                   copy_send(&copy, sends, error);
    return copy_save(&copy, is_done ? error : NULL) && is_done;
}

int main(int argc, char **argv) {
    g_autoptr(GError) error = NULL;
    bool records = argc == 3 && g_str_equal(argv[1], "record");
    bool exchanges = argc == 4;
    review.upper = -1;
    if (records) {
        record_base(argv[2], &error);
    } else if (exchanges) {
        exchange(argv[2], argv[3], g_str_equal(argv[1], "send"), &error);
    } else {
        g_autoptr(GVariant) given = work_request();
        g_auto(ReviewRequest) request = review_request_read(given);
        work(&request, &error);
    }
    if (review.upper >= 0)
        empty_scratch(NULL);
    if (!records && !exchanges)
        return work_finish(NULL, error);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    if (exchanges && g_error_matches(error, CORDON_ERROR, ERROR_UNAVAILABLE))
        return EXIT_CORDON_FAILED;
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
