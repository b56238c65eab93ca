#include "helpers/held/diff.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/base/git.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/wire/bus-names.h"
#include "helpers/held/changes.h"

/* It exits with 1 if they differ. As text, so that no attribute or NUL hides a change. */
static const char diff_script[] =
    "cd \"$1\" && export GIT_DIR=/nonexistent GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 &&"
    "{ " GIT_PROGRAM " diff --no-index --no-prefix --no-renames --text a b || [ $? = 1 ]; }";

static const char *shown_path(const Change *change, const char *top) {
    const char *below = *top ? path_below(change->path, top) : NULL;
    return below ? below : change->path;
}

static bool put(const char *scratch, const char *side, const char *path, const Content *content) {
    g_autofree char *place = g_build_filename(scratch, side, path, NULL);
    return !content->bytes || content_write(AT_FDCWD, place, content);
}

static bool write_patch(const GPtrArray *changes, const char *top, const char *scratch, int to,
                        GError **error) {
    g_autofree char *before = g_build_filename(scratch, "a", NULL);
    g_autofree char *after = g_build_filename(scratch, "b", NULL);
    bool is_ready = mkdir(before, 0700) == 0 && mkdir(after, 0700) == 0;
    FOR_EACH (Change, change, changes)
        is_ready = is_ready && (change->copy.kind == CONTENT_UNREADABLE ||
                                (put(scratch, "a", shown_path(change, top), &change->host) &&
                                 put(scratch, "b", shown_path(change, top), &change->copy)));
    return (is_ready || fail_errno(error, "cannot compare the held files")) &&
           process_succeeds((Process){ARGV("sh", "-c", diff_script, "sh", scratch), .output_fd = to,
                                      .name = "git"},
                            error);
}

bool changes_print(const GPtrArray *changes, const char *top, bool only_summary, int to,
                   GError **error) {
    g_autofree char *digest = changes_digest(changes);
    if (changes->len == 0)
        return true;
    dprintf(to, HELD_HEADER "%s), which the host may run later; applied only when named:\n",
            digest);
    FOR_EACH (Change, change, changes) {
        g_autofree char *path = text_escape(shown_path(change, top));
        dprintf(to, "#   %s (%s%s%s)\n", path,
                !change->copy.kind  ? "deleted"
                : change->host.kind ? "changed"
                                    : "new",
                change->conflicts ? "; the host has changed it too" : "",
                change->copy.kind == CONTENT_UNREADABLE ? "; too large or unreadable" : "");
    }
    char scratch[] = "diff-XXXXXX";
    if (only_summary || !mkdtemp(scratch))
        return only_summary || fail_errno(error, "cannot compare the held files");
    bool is_written = write_patch(changes, top, scratch, to, error);
    process_succeeds((Process){ARGV("rm", "-rf", scratch)}, NULL);
    return is_written;
}
