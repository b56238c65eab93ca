#include "helpers/review/commits.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/git.h"
#include "common/base/process.h"
#include "common/wire/work.h"
#include "helpers/review/below.h"
#include "helpers/review/changes.h"
#include "helpers/review/checkout.h"
#include "helpers/review/classify.h"
#include "helpers/review/journal.h"
#include "helpers/review/objects.h"
#include "helpers/review/refs.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"

#define BRANCHES "refs/heads/"
#define MOVED_TOO "the host has moved it too"

static struct {
    Refs *host, *own;
    Refs *base;           /* NULL if it is not known */
    GHashTable *occupied; /* the folders in the names of the host's refs */
    GHashTable *in_use;   /* branches that the host's other work trees have checked out */
    GPtrArray *moves;     /* of Move */
    const char *branch;   /* that the host is on afterwards; or NULL */
    bool goes_with_files;
    bool waits; /* the workspace's own commit will not be in the host's tree */
} plan;

static bool is_same(Refs *a, Refs *b, const char *name) {
    return g_strcmp0(refs_get(a, name), refs_get(b, name)) == 0;
}

static bool is_ancestor(const char *older, const char *newer) {
    return older && newer &&
           process_succeeds((Process){GIT("merge-base", "--is-ancestor", older, newer)}, NULL);
}

/* A commit can hold what the work tree, and so the patch, does not. */
static GList *paths_changed_by(const char *id) {
    g_autoptr(GString) none = g_string_new(NULL);
    g_autoptr(GHashTable) paths =
        ask_git(HOST_GIT("log", "-m", "-z", "--name-only", "--no-renames", "--no-show-signature",
                         "--format=", id, "--not", "--all"),
                none);
    GList *list = g_hash_table_get_keys(paths);
    g_hash_table_steal_all(paths);
    return g_list_sort(list, (GCompareFunc)strcmp);
}

static bool changes_protected_file(const char *id) {
    GList *paths = paths_changed_by(id);
    bool found = false;
    for (const GList *path = paths; path && !found; path = path->next)
        found = path_is_protected(path->data);
    g_list_free_full(paths, g_free);
    return found;
}

static bool is_host_midway(void) {
    static const char *const signs[] = {".git/rebase-merge", ".git/rebase-apply", ".git/MERGE_HEAD",
                                        ".git/sequencer",    ".git/BISECT_LOG",   NULL};
    for (const char *const *sign = signs; *sign; sign++)
        if (examine(review.project, *sign).st_mode)
            return true;
    return false;
}

static bool is_name_blocked(const char *name) {
    g_autofree char *above = g_strdup(name);
    for (char *slash = NULL; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (refs_get(plan.host, above))
            return true;
    }
    return g_hash_table_contains(plan.occupied, name);
}

static bool was_moved_only_by_reviews(const char *name, const char *base) {
    g_autofree char *log =
        process_check((Process){GIT("log", "--walk-reflogs", "--no-show-signature",
                                    "--format=%H %gs", name, "--")},
                      NULL);
    g_auto(GStrv) lines = g_strsplit(log ? log : "", "\n", -1);
    for (char **line = lines; *line && !(base && g_str_has_prefix(*line, base)); line++)
        if (!g_str_has_suffix(*line, " " APPLY_REASON) && !g_str_has_suffix(*line, " " UNDO_REASON))
            return false;
    return lines[0] != NULL;
}

/* NULL if it has conflicts. */
static char *merge(const Move *move) {
    if (is_ancestor(move->hosts, move->id))
        return g_strdup(move->id);
    g_autofree char *tree =
        process_check((Process){GIT("merge-tree", "--write-tree", move->hosts, move->id)}, NULL);
    /* By whoever made the commits: a worker has none of the user's variables, which may say who. */
    g_autofree char *settings =
        process_check((Process){GIT("rev-list", "-1", "--no-commit-header",
                                    "--format=user.name=%cn%nuser.email=%ce", move->id)},
                      NULL);
    g_auto(GStrv) who = g_strsplit(settings ? settings : "", "\n", 2);
    g_autofree char *message = g_strdup_printf("Merge the work of %s", review.workspace);
    if (!tree || g_strv_length(who) != 2)
        return NULL;
    return process_check((Process){GIT("-c", who[0], "-c", who[1], "commit-tree", "-m", message,
                                       "-p", move->hosts, "-p", move->id, tree)},
                         NULL);
}

/* Only on the branch that the host is on, and only if both sides have just added to the base. */
static bool may_merge(const Move *move) {
    const char *base = refs_get(plan.base, move->name);
    if (g_strcmp0(move->name, refs_get(plan.host, BRANCH)) != 0)
        return false;
    if (base && !(is_ancestor(base, move->hosts) && is_ancestor(base, move->id)))
        return false;
    return was_moved_only_by_reviews(move->name, base);
}

static const char *why_aside(Move *move) {
    const char *name = move->name;
    bool is_tag = g_str_has_prefix(name, "refs/tags/");
    if (!is_tag && !g_str_has_prefix(name, BRANCHES))
        return "it is no branch or tag";
    if (!move->hosts && is_name_blocked(name))
        return "another of the host's refs is in the way of its name";
    if (g_hash_table_contains(plan.in_use, name))
        return "another work tree of the host's has it checked out";
    if (move->hosts && is_host_midway())
        return "the host is in the middle of a merge, a rebase or a bisection";
    bool rewrites = move->hosts && (is_tag || !is_ancestor(move->hosts, move->id));
    if (!plan.base && (rewrites || !review.force))
        return "nothing records whether the host has moved it too";
    bool host_moved = plan.base && !is_same(plan.base, plan.host, name);
    if (host_moved && !move->hosts)
        return "the host has deleted it";
    if (host_moved && (is_tag || !may_merge(move)))
        return MOVED_TOO;
    if (!review.force && rewrites && !host_moved)
        return "it rewrites what the host has";
    if (!review.force && changes_protected_file(move->id))
        return "its commits change a protected file";
    move->target = host_moved ? merge(move) : g_strdup(move->id);
    return move->target ? NULL : MOVED_TOO ", and git cannot merge the two by itself";
}

static void consider(const char *name) {
    const char *id = refs_get(plan.own, name);
    const char *hosts = refs_get(plan.host, name);
    bool is_head = g_str_equal(name, "HEAD");
    if (is_head ? refs_get(plan.own, BRANCH) != NULL
                : !g_str_has_prefix(name, "refs/") || g_str_has_prefix(name, "refs/remotes/"))
        return;
    if (!git_is_object_id(id) || is_same(plan.own, plan.host, name) ||
        (plan.base && is_same(plan.own, plan.base, name)))
        return;
    /* The host has gone further already. */
    if (!(plan.base && is_same(plan.base, plan.host, name)) && is_ancestor(id, hosts))
        return;
    /* An imported layer names the commits of another host, which it does not hold. */
    if (!plan.base && !process_succeeds((Process){GIT("cat-file", "-e", id)}, NULL))
        return;
    Move *move = g_new(Move, 1);
    *move = (Move){g_strdup(g_str_has_prefix(name, STASH) ? "refs/stash" : name), g_strdup(id),
                   g_strdup(hosts)};
    move->aside = why_aside(move);
    g_ptr_array_add(plan.moves, move);
}

static Move *find_move(const char *name) {
    FOR_EACH (Move, move, plan.moves)
        if (g_strcmp0(move->name, name) == 0)
            return move;
    return NULL;
}

/* On the host, afterwards. */
static const char *final_id(const char *name) {
    const Move *move = find_move(name);
    return move && !move->aside ? move->target : refs_get(plan.host, name);
}

static void survey_host(void) {
    g_autoptr(GString) none = g_string_new(NULL);
    plan.in_use = g_hash_table_new(g_str_hash, g_str_equal);
    plan.occupied = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) work_trees =
        ask_git(HOST_GIT("worktree", "list", "--porcelain", "-z"), none);
    g_autoptr(GList) names = g_hash_table_get_keys(plan.host);
    for (const GList *name = names; name; name = name->next) {
        g_autofree char *line = g_strconcat("branch ", name->data, NULL);
        add_folders_above(plan.occupied, name->data);
        if (g_hash_table_contains(work_trees, line) &&
            g_strcmp0(name->data, refs_get(plan.host, BRANCH)) != 0)
            g_hash_table_add(plan.in_use, name->data);
    }
}

/* Whether the host is where the workspace started, and can go to where the workspace is. */
static bool can_take_over(void) {
    bool host_stayed =
        plan.base && is_same(plan.base, plan.host, BRANCH) && is_same(plan.base, plan.host, "HEAD");
    if (!host_stayed || is_host_midway())
        return false;
    const char *branch = refs_get(plan.own, BRANCH);
    if (!branch)
        return true;
    return !g_hash_table_contains(plan.in_use, branch) &&
           (is_same(plan.base, plan.host, branch) || is_same(plan.own, plan.host, branch));
}

static bool plan_tree(GError **error) {
    const char *branch = refs_get(plan.own, BRANCH);
    const char *own = refs_get(plan.own, "HEAD");
    const char *hosts = refs_get(plan.host, "HEAD");
    plan.branch = refs_get(plan.host, BRANCH);
    if ((plan.goes_with_files = can_take_over())) {
        if (branch && g_str_has_prefix(branch, BRANCHES) && final_id(branch))
            plan.branch = branch;
        return true;
    }
    Move *checked_out = find_move(plan.branch);
    if (checked_out && !checked_out->aside && !checkout_follow(hosts, checked_out->target, own))
        checked_out->aside = checked_out->hosts && !is_same(plan.base, plan.host, plan.branch)
                                 ? MOVED_TOO ", and uncommitted changes are in the way of a merge"
                                 : "the host's files cannot follow it";
    g_autofree char *base = plan.base ? g_strdup(refs_get(plan.base, "HEAD"))
                            : own && hosts
                                ? process_check((Process){GIT("merge-base", own, hosts)}, NULL)
                                : NULL;
    if (!own || g_strcmp0(base, own) == 0 ||
        (!plan.base && !process_succeeds((Process){GIT("cat-file", "-e", own)}, NULL)))
        return true;
    plan.waits = !is_ancestor(own, plan.branch ? final_id(plan.branch) : hosts);
    return (plan.waits && review.force) ||
           checkout_withhold(base, own,
                             !plan.waits                            ? COMMITS_ARRIVE
                             : is_same(plan.own, plan.host, BRANCH) ? COMMITS_WAIT
                                                                    : COMMITS_ELSEWHERE,
                             error);
}

bool commits_plan(GError **error) {
    plan.moves = g_ptr_array_new();
    if (!(plan.host = refs_of_host(error)) || !(plan.own = refs_of_workspace(error)))
        return hint(error,
                    "Commits can be applied only with a git that reads it. To apply files without "
                    "them, name the files; cordon discard %s .git drops the commits.",
                    review.workspace);
    plan.base = refs_of_base();
    survey_host();
    objects_show();
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(plan.own), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        consider(name->data);
    bool done = plan_tree(error);
    objects_hide();
    return done;
}

bool commits_go_with_files(void) {
    return plan.goes_with_files;
}

bool commits_move_any(void) {
    return plan.moves->len > 0;
}

static bool is_merged(const Move *move) {
    return !move->aside && !g_str_equal(move->target, move->id);
}

static void describe_paths(GStrvBuilder *lines, GHashTable *changes, const char *id) {
    GList *paths = paths_changed_by(id);
    for (const GList *path = paths; path; path = path->next) {
        bool is_shown = g_hash_table_contains(changes, path->data);
        bool runs = path_is_protected(path->data) || path_runs_later(path->data);
        g_autofree char *line =
            g_strconcat("  they change ", path->data, runs ? ", which the host may run later" : "",
                        is_shown ? "" : "; it is not in the patch", NULL);
        if (runs || !is_shown)
            g_strv_builder_add(lines, line);
    }
    g_list_free_full(paths, g_free);
}

GStrv commits_describe(void) {
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    g_autoptr(GError) error = NULL;
    if (!review.is_repository || !examine(review.upper, ".git").st_mode)
        return g_strv_builder_end(lines);
    if (!commits_plan(&error)) {
        g_auto(GStrv) reasons = g_strsplit(error->message, "\n", -1);
        g_strv_builder_addv(lines, (const char **)reasons);
        return g_strv_builder_end(lines);
    }
    g_autoptr(GHashTable) changes = changes_index();
    objects_show();
    FOR_EACH (Move, move, plan.moves) {
        g_autofree char *title =
            g_strdup_printf("%s is at %.12s%s%s", move->name, move->id,
                            move->aside       ? ", and would go under refs/cordon/, since "
                            : is_merged(move) ? ", and would be merged with the host's"
                                              : "",
                            move->aside ? move->aside : "");
        g_autofree char *log =
            process_check((Process){GIT("rev-list", "--max-count=100", "--no-commit-header",
                                        "--format=  %h %s", move->id, "--not", "--all")},
                          NULL);
        g_auto(GStrv) commits = g_strsplit(log ? log : "  (its commits cannot be read)", "\n", -1);
        g_strv_builder_add(lines, title);
        g_strv_builder_addv(lines, (const char **)commits);
        describe_paths(lines, changes, move->id);
    }
    objects_hide();
    return g_strv_builder_end(lines);
}

bool commits_import(GError **error) {
    g_autoptr(GString) ids = g_string_new(NULL);
    FOR_EACH (Move, move, plan.moves)
        g_string_append_printf(ids, "%s\n", move->aside ? move->id : move->target);
    return ids->len == 0 || objects_import(ids->str, error);
}

static char *name_aside(const Move *move) {
    return g_strdup_printf("refs/cordon/%.12s", move->id);
}

GVariant *commits_journal(void) {
    const char *old_branch = refs_get(plan.host, BRANCH);
    if (plan.moves->len == 0 && g_strcmp0(old_branch, plan.branch) == 0)
        return NULL;
    GVariantBuilder moves = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayayay)"));
    g_autoptr(GHashTable) named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (Move, move, plan.moves) {
        g_autofree char *name = move->aside ? name_aside(move) : g_strdup(move->name);
        const char *old = refs_get(plan.host, name);
        if (g_hash_table_add(named, g_strdup(name)))
            g_variant_builder_add(&moves, "(^ay^ay^ay)", name, old ? old : "",
                                  move->aside ? move->id : move->target);
    }
    const char *old_commit = refs_get(plan.host, "HEAD");
    return journal_new(&moves, old_branch, plan.branch, old_commit,
                       plan.branch ? final_id(plan.branch) : old_commit);
}

void commits_report(void) {
    const char *branch = refs_get(plan.own, BRANCH);
    const Move *own = find_move(branch ? branch : "HEAD");
    FOR_EACH (Move, move, plan.moves) {
        g_autofree char *aside = name_aside(move);
        if (move->aside)
            work_say("The workspace's %s is at %s; it waits there, since %s.", move->name, aside,
                     move->aside);
        else
            work_say("%s is now at %.12s%s.", move->name, move->target,
                     is_merged(move) ? ", a merge with what another review brought" : "");
    }
    g_autofree char *name = own && own->aside ? name_aside(own) : g_strdup(branch);
    if (name && plan.waits && !review.force)
        work_say("The files of its commits are not in your tree. To take them: git merge %s", name);
    else if (own && own->aside && plan.goes_with_files)
        work_say("Its files are in your tree. To take its commits as they are: git reset %s", name);
}
