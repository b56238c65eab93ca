#include "helpers/review/classify.h"

#include <string.h>

#include "common/base/path.h"
#include "common/base/process.h"
#include "common/plan/boundary.h"
#include "helpers/review/below.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"

/* Those of a repository's own files that say what git runs, or where it looks. */
static const char *const git_settings[] = {"config",     "config.worktree", "hooks", "commondir",
                                           "attributes", "alternates",      NULL};

static FileRules *rules;
static GHashTable *covered; /* paths in the project that the scanner protects */

static bool is_git_setting(const char *within) {
    g_auto(GStrv) parts = g_strsplit(within, "/", -1);
    bool names_a_ref = parts[0] && g_strv_contains(ARGV("refs", "logs"), parts[0]);
    for (char **part = parts; *part && !names_a_ref; part++)
        if (g_strv_contains(git_settings, *part))
            return true;
    return false;
}

static bool is_protected_itself(const char *path, bool is_folder, bool is_link) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (review.is_repository && path_is_within(path, ".git"))
        return is_git_setting(path_below(path, ".git")) || path_is_in_other_store(path);
    /* With a HEAD, any folder can pass for a repository. */
    if (g_ascii_strcasecmp(name, ".git") == 0 || (!is_folder && g_str_equal(name, "HEAD")) ||
        g_hash_table_contains(covered, path))
        return true;
    g_autofree char *absolute = g_build_filename(review.project_path, path, NULL);
    const Pattern *match = file_rules_match(rules, rules->protecting, absolute, is_folder);
    /* A link in place of .claude brings its own settings.json. */
    FOR_EACH (Pattern, pattern, rules->protecting) {
        g_autofree char *named = is_link ? file_rules_path_within(rules, pattern, absolute) : NULL;
        if (named)
            return true;
    }
    return match && !match->negated;
}

/* The length of the shortest start of the path that is protected; 0 if none is. */
static size_t protected_length(const char *path, mode_t mode) {
    for (size_t length = strcspn(path, "/");; length += 1 + strcspn(path + length + 1, "/")) {
        g_autofree char *start = g_strndup(path, length);
        if (is_protected_itself(start, path[length] || S_ISDIR(mode),
                                !path[length] && S_ISLNK(mode)))
            return length;
        if (!path[length])
            return 0;
    }
}

bool path_is_protected(const char *path) {
    mode_t mode = examine(review.upper, path).st_mode;
    return protected_length(path, S_ISDIR(examine(review.project, path).st_mode) && !S_ISLNK(mode)
                                      ? S_IFDIR
                                      : mode) > 0;
}

/* Only what git does not track: a tracked file is listed whatever the rules say. */
static void mark_ignored(void) {
    g_autoptr(GString) input = g_string_new(NULL);
    g_autoptr(GHashTable) tracked = ask_git(HOST_GIT("ls-files", "-z"), input);
    g_autoptr(GHashTable) asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (Change, change, review.changes) {
        const char *path = change->path;
        for (const char *slash = path;
             change->class != CLASS_HISTORY && (slash = strchr(slash, '/')); slash++)
            if (g_hash_table_add(asked, g_strndup(path, slash - path)))
                g_string_append_printf(input, "./%.*s/%c", (int)(slash - path), path, '\0');
        if (change->class != CLASS_HISTORY)
            g_string_append_printf(
                input, "./%s%s%c", path,
                S_ISDIR(change->after ? change->after : change->before) ? "/" : "", '\0');
    }
    g_autoptr(GHashTable) ignored =
        ask_git(HOST_GIT("check-ignore", "--no-index", "--stdin", "-z"), input);
    FOR_EACH (Change, change, review.changes) {
        const char *path = change->path;
        if (change->class > CLASS_RUNS_LATER || !g_hash_table_contains(ignored, path) ||
            g_hash_table_contains(tracked, path))
            continue;
        size_t length = strcspn(path, "/");
        for (; path[length]; length += 1 + strcspn(path + length + 1, "/")) {
            g_autofree char *start = g_strndup(path, length);
            if (g_hash_table_contains(ignored, start))
                break;
        }
        /* An ignored .envrc is no build output, but a package.json among dependencies is. */
        if (change->class == CLASS_PLAIN || length < change->top_length) {
            change->class = CLASS_IGNORED;
            change->top_length = length;
        }
    }
}

/* The length of the path up to the first name that a flagging pattern spells out; 0 if none does.
 * So an ignored .config does not hide .config/mise.toml, as an ignored node_modules would. */
static size_t running_length(const char *path) {
    for (size_t length = strcspn(path, "/");; length += 1 + strcspn(path + length + 1, "/")) {
        g_autofree char *start = g_strdup_printf("%s/%.*s", review.project_path, (int)length, path);
        const Pattern *match = file_rules_match(rules, rules->flagging, start, true);
        if (match && !match->negated) {
            for (char **part = match->parts + 1 + !pattern_is_anchored(match); *part; part++) {
                const char *slash = memrchr(path, '/', length);
                length = slash ? (size_t)(slash - path) : length;
            }
            return length;
        }
        if (!path[length])
            return 0;
    }
}

bool path_runs_later(const char *path) {
    return running_length(path) > 0;
}

bool changes_classify(GVariant *boundary, GError **error) {
    g_autoptr(GVariant) covers = boundary_list_covers(boundary, false, error);
    if (!covers)
        return false;
    rules = boundary_file_rules(boundary);
    covered = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_CHILD (row, covers) {
        g_auto(CoverRow) cover = cover_row_read(row);
        if (path_is_within(cover.path, review.project_path))
            g_hash_table_add(covered, g_strdup(path_below(cover.path, review.project_path)));
    }
    FOR_EACH (Change, change, review.changes) {
        if ((change->top_length =
                 protected_length(change->path, change->after ? change->after : change->before)))
            change->class = CLASS_PROTECTED;
        else if (review.is_repository && path_is_within(change->path, ".git"))
            change->class = CLASS_HISTORY;
        else if ((change->top_length = running_length(change->path)))
            change->class = CLASS_RUNS_LATER;
    }
    mark_ignored();
    return true;
}
