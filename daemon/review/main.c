#include <fcntl.h>
#include <string.h>

#include "common/error.h"
#include "common/file.h"
#include "common/path.h"
#include "daemon/review/review.h"

Review review;

static bool diff(GError **error) {
    const char *output = dict_string(review.request, "output");
    auto_fd file =
        *output
            ? open(output, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600)
            : open(SCRATCH "/patch", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_errno(error, "cannot write %s", output);
    if (!patch_write(file, dict_bool(review.request, "stat"), error))
        return false;
    char bytes[65536];
    ssize_t size = 0;
    for (off_t at = 0; !*output && (size = pread(file, bytes, sizeof bytes, at)) > 0; at += size)
        work_write(bytes, size);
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

static bool settle(bool applying, GError **error) {
    g_autofree const char **paths = dict_strings(review.request, "paths");
    for (size_t i = 0; i == 0 || (paths[0] && paths[i]); i++)
        if (!select_named(paths[0] ? paths[i] : ".", applying, error))
            return false;
    bool with_commits = select_all_history();
    if (applying) {
        changes_apply(dict_bool(review.request, "force"), with_commits, error);
        /* What has been applied must leave the layer even so. */
        return !g_error_matches(*error, CORDON_ERROR, ERROR_CANCELLED) &&
               layer_tidy(false, *error ? NULL : error) && !*error;
    }
    unsigned count = 0;
    FOR_EACH (Change, change, review.changes)
        count += (change->is_settled = change->is_selected) && change->class != CLASS_HISTORY;
    if (!layer_tidy(true, error))
        return false;
    work_say("Discarded %u change%s.", count, count == 1 ? "" : "s");
    return true;
}

static bool empty_scratch(GError **error) {
    return process_succeeds((Process){ARGV("rm", "-rf", SCRATCH)}, error);
}

static bool run(GError **error) {
    const char *action = dict_string(review.request, "action");
    review.workspace = dict_string(review.request, "workspace");
    review.project_path = dict_string(review.request, "project");
    review.project = file_open_without_links(AT_FDCWD, review.project_path, O_RDONLY | O_DIRECTORY);
    if (review.project < 0)
        return fail_errno(error, "cannot open the project %s", review.project_path);
    review.is_repository = S_ISDIR(examine(review.project, ".git").st_mode);
    if (chdir(dict_string(review.request, "to")) < 0)
        return fail_errno(error, "cannot open the layer");
    review.upper = file_open_without_links(AT_FDCWD, "upper", O_RDONLY | O_DIRECTORY);
    if (review.upper < 0)
        return fail(error, ERROR_NOT_FOUND, "%s has not run in review mode", review.workspace);
    if (!empty_scratch(error) ||
        !(mkdir(SCRATCH, 0700) == 0 || fail_errno(error, "cannot work in the layer")))
        return false;
    bool done =
        changes_find(error) && changes_classify(error) &&
        (g_str_equal(action, "diff") ? diff(error) : settle(g_str_equal(action, "apply"), error));
    empty_scratch(NULL);
    return done;
}

int main(void) {
    review.request = work_request();
    g_autoptr(GError) error = NULL;
    run(&error);
    return work_finish(NULL, error);
}
