/* Commits made inside arrive as objects that git has checked, and as moves of refs. None of the
 * layer's files in .git is copied, and git never reads its configuration. */
#include <fcntl.h>
#include <string.h>

#include "common/error.h"
#include "common/file.h"
#include "common/path.h"
#include "common/quantity.h"
#include "daemon/review/review.h"

#define OBJECTS SCRATCH "/objects"
#define GIT(...) .argv = HOST_GIT(__VA_ARGS__)

typedef struct {
    char *name, *id;
    char *hosts;       /* its id on the host, or NULL */
    const char *aside; /* why it goes under refs/cordon/; NULL if it goes in its own place */
} Ref;

static char *read_layers(const char *name) {
    g_autofree char *path = g_build_filename("upper/.git", name, NULL);
    char *text = file_read_plain(path, 64 * MIB, NULL);
    return text ? g_strchomp(text) : NULL;
}

static bool has_host_changed(const char *name) {
    g_autofree char *path = g_build_filename(".git", name, NULL);
    struct stat loose = examine(review.project, path);
    struct stat packed = examine(review.project, ".git/packed-refs");
    return layer_is_outdated(path, loose.st_mode ? &loose : &packed);
}

static bool is_ancestor(const char *older, const char *newer) {
    return process_succeeds((Process){GIT("merge-base", "--is-ancestor", older, newer)}, NULL);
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

static const char *why_aside(const char *name, const char *id, const char *old) {
    bool is_tag = g_str_has_prefix(name, "refs/tags/");
    bool rewrites = old && (is_tag || !is_ancestor(old, id));
    if (!is_tag && !g_str_has_prefix(name, "refs/heads/"))
        return "it is no branch or tag";
    if (rewrites && has_host_changed(name))
        return "the host has moved it too";
    if (dict_bool(review.request, "force"))
        return NULL;
    return rewrites                     ? "it rewrites what the host has"
           : changes_protected_file(id) ? "its commits change a protected file"
                                        : NULL;
}

static void consider(GPtrArray *refs, GHashTable *hosts, const char *name, const char *id) {
    const char *old = g_hash_table_lookup(hosts, name);
    bool is_own = (g_str_has_prefix(name, "refs/") || g_str_equal(name, "HEAD")) &&
                  !g_str_has_prefix(name, "refs/remotes/") && !g_str_has_suffix(name, ".lock");
    if (!is_own || !id || !git_is_object_id(id) || g_strcmp0(old, id) == 0 ||
        (old && has_host_changed(name) && is_ancestor(id, old)))
        return;
    Ref ref = {g_strdup(name), g_strdup(id), g_strdup(old), why_aside(name, id, old)};
    g_ptr_array_add(refs, g_memdup2(&ref, sizeof ref));
}

/* All but the newest are only in its log, as lines of "OLD NEW ...". */
static void consider_older_stashes(GPtrArray *refs, GHashTable *hosts) {
    g_autofree char *log = read_layers("logs/refs/stash");
    g_autofree char *known =
        log ? process_check((Process){GIT("rev-list", "--walk-reflogs", "refs/stash")}, NULL)
            : NULL;
    g_auto(GStrv) lines = g_strsplit(log ? log : "", "\n", -1);
    for (char **line = lines; line[0] && line[1]; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 3);
        if (words[0] && words[1] && !(known && strstr(known, words[1])))
            consider(refs, hosts, "refs/stash", words[1]);
    }
}

static GHashTable *index_changes(void) {
    GHashTable *by_path = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Change, change, review.changes)
        g_hash_table_insert(by_path, change->path, change);
    return by_path;
}

/* Of ids, by name, from lines of "ID NAME". */
static GHashTable *parse_refs(const char *text) {
    GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++)
        if (strchr(*line, ' '))
            g_hash_table_insert(ids, g_strdup(strchr(*line, ' ') + 1),
                                g_strndup(*line, strcspn(*line, " ")));
    return ids;
}

/* Only plain files with an object's or a pack's name: the layer's own could point anywhere. */
static void show_objects(void) {
    mkdir(OBJECTS, 0700);
    FOR_EACH (Change, change, review.changes) {
        const char *rest = path_below(change->path, ".git/objects");
        if (!rest || !S_ISREG(change->after) ||
            !(strcspn(rest, "/") == 2 || g_str_has_prefix(rest, "pack/pack-")))
            continue;
        const char *name = NULL;
        auto_fd parent = open_parent(review.upper, change->path, &name);
        g_autofree char *folder = g_strdup_printf(OBJECTS "/%.*s", (int)strcspn(rest, "/"), rest);
        g_autofree char *link = g_build_filename(folder, name, NULL);
        mkdir(folder, 0700);
        if (linkat(parent, name, AT_FDCWD, link, 0) == 0 &&
            !S_ISREG(examine(AT_FDCWD, link).st_mode))
            unlink(link);
    }
    g_autofree char *objects = g_canonicalize_filename(OBJECTS, NULL);
    g_setenv("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects, true);
}

static GPtrArray *find_refs(GError **error) {
    GPtrArray *refs = g_ptr_array_new();
    if (!review.is_repository || !examine(review.upper, ".git").st_mode)
        return refs;
    g_autofree char *listed =
        process_check((Process){GIT("for-each-ref", "--format=%(objectname) %(refname)")}, error);
    if (!listed)
        return NULL;
    show_objects();
    g_autoptr(GHashTable) hosts = parse_refs(listed);
    g_autofree char *packed_text = read_layers("packed-refs");
    g_autoptr(GHashTable) packed = parse_refs(packed_text);
    g_autoptr(GList) names = g_hash_table_get_keys(packed);
    g_autoptr(GHashTable) changes = index_changes();
    for (const GList *name = names; name; name = name->next) {
        g_autofree char *path = g_build_filename(".git", name->data, NULL);
        const Change *loose = g_hash_table_lookup(changes, path);
        if (loose ? !loose->after : !examine(review.project, path).st_mode)
            consider(refs, hosts, name->data, g_hash_table_lookup(packed, name->data));
    }
    FOR_EACH (Change, change, review.changes) {
        const char *name = change->class == CLASS_HISTORY ? path_below(change->path, ".git") : "";
        g_autofree char *id =
            g_str_has_prefix(name, "refs/") || g_str_equal(name, "HEAD") ? read_layers(name) : NULL;
        consider(refs, hosts, name, id);
    }
    consider_older_stashes(refs, hosts);
    return refs;
}

static void describe_paths(GStrvBuilder *lines, const char *id) {
    g_autoptr(GHashTable) changes = index_changes();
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

GStrv commits_describe(GError **error) {
    g_autoptr(GPtrArray) refs = find_refs(error);
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    FOR_EACH (Ref, ref, refs) {
        g_autofree char *title =
            g_strdup_printf("%s is at %.12s%s%s", ref->name, ref->id,
                            ref->aside ? ", and would go under refs/cordon/, since " : "",
                            ref->aside ? ref->aside : "");
        g_autofree char *log =
            process_check((Process){GIT("rev-list", "--max-count=100", "--no-commit-header",
                                        "--format=  %h %s", ref->id, "--not", "--all")},
                          NULL);
        g_auto(GStrv) commits = g_strsplit(log ? log : "  (its commits cannot be read)", "\n", -1);
        g_strv_builder_add(lines, title);
        g_strv_builder_addv(lines, (const char **)commits);
        describe_paths(lines, ref->id);
    }
    return refs ? g_strv_builder_end(lines) : NULL;
}

static bool import_objects(const GPtrArray *refs, GError **error) {
    g_autofree char *known =
        process_check((Process){GIT("for-each-ref", "--format=^%(objectname)")}, error);
    g_autoptr(GString) wanted = g_string_new(NULL);
    FOR_EACH (Ref, ref, refs)
        g_string_append_printf(wanted, "%s\n", ref->id);
    g_string_append_printf(wanted, "%s\n", known ? known : "");
    auto_fd pack = open(SCRATCH "/pack", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (!known || !(pack >= 0 || fail_errno(error, "cannot work in the layer")) ||
        !process_succeeds((Process){GIT("pack-objects", "--quiet", "--revs", "--stdout"),
                                    .input = wanted->str, .output_fd = pack},
                          error))
        return false;
    g_unsetenv("GIT_ALTERNATE_OBJECT_DIRECTORIES");
    return lseek(pack, 0, SEEK_SET) == 0 &&
           process_succeeds((Process){GIT("index-pack", "--stdin", "--strict"), .input_fd = pack},
                            error);
}

/* The branch that the host should be on afterwards; NULL if it is on none. */
static char *choose_branch(void) {
    g_autofree char *head = has_host_changed("HEAD") ? NULL : read_layers("HEAD");
    return head && g_str_has_prefix(head, "ref: refs/heads/")
               ? g_strdup(head + strlen("ref: "))
               : process_check((Process){GIT("symbolic-ref", "HEAD")}, NULL);
}

/* Before the refs move, so that it is done again if this is interrupted. It keeps what is staged.
 */
static void update_index(const GPtrArray *refs, const char *branch) {
    g_autofree char *old = process_check((Process){GIT("rev-parse", "--verify", "HEAD")}, NULL);
    g_autofree char *new =
        process_check((Process){GIT("show-ref", "--verify", "--hash", branch)}, NULL);
    const char *wanted = new;
    FOR_EACH (Ref, ref, refs)
        if (!ref->aside && g_str_equal(ref->name, branch))
            wanted = ref->id;
    if (wanted && g_strcmp0(old, wanted) != 0 &&
        !process_succeeds(
            (Process){GIT("read-tree", "-i", "-m", old ? old : wanted, old ? wanted : NULL)}, NULL))
        work_say("The index has staged changes to the same files, and is left as it is; git reset "
                 "renews it.");
}

bool commits_apply(GError **error) {
    g_autoptr(GPtrArray) refs = find_refs(error);
    if (!refs || (refs->len > 0 && !import_objects(refs, error)))
        return context(error, "the commits stay in the layer");
    g_autofree char *branch = choose_branch();
    if (branch)
        update_index(refs, branch);
    FOR_EACH (Ref, ref, refs) {
        g_autofree char *aside = g_strdup_printf("refs/cordon/%.12s", ref->id);
        if (!process_succeeds((Process){GIT("update-ref", "-m", "cordon apply", "--",
                                            ref->aside ? aside : ref->name, ref->id,
                                            ref->aside   ? NULL
                                            : ref->hosts ? ref->hosts
                                                         : "")},
                              error))
            return context(error, "the commits stay in the layer");
        if (ref->aside)
            work_say("The workspace's %s is at %s; merge it from there, since %s.", ref->name,
                     aside, ref->aside);
        else
            work_say("%s is now at %.12s.", ref->name, ref->id);
    }
    g_autofree char *present = process_check((Process){GIT("symbolic-ref", "HEAD")}, NULL);
    return !branch || g_strcmp0(present, branch) == 0 ||
           process_succeeds((Process){GIT("symbolic-ref", "-m", "cordon apply", "HEAD", branch)},
                            error);
}
