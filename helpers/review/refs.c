/* The refs of the host, of the workspace and of the base.
 *
 * git keeps refs in several files that make sense only together, so an overlay must not mix the
 * host's with the workspace's: packing on one side would bring back or lose refs on the other. The
 * layer therefore starts with a copy of them all, and of the index. Every difference between that
 * copy and the base is then the workspace's own doing.
 *
 * Only git reads those files. For the workspace's, it gets a copy in a repository whose
 * configuration is this program's. */
#include "helpers/review/refs.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/git.h"
#include "common/base/quantity.h"
#include "common/wire/archive-format.h"
#include "helpers/review/below.h"
#include "helpers/review/layer.h"
#include "helpers/review/objects.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"
#include "helpers/review/times.h"

#define COPY SCRATCH "/repository"
#define COPYS_GIT(...)                                                                             \
    ARGV("/usr/bin/env", "-i", "GIT_CONFIG_NOSYSTEM=1", GIT_PROGRAM, "--git-dir", (COPY),          \
         __VA_ARGS__)

enum { INDEX_PATIENCE_SECONDS = 10 };

static Refs *refs_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* From lines of "NAME VALUE". */
static Refs *parse(const char *text) {
    Refs *refs = refs_new();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (strchr(*line, ' '))
            g_hash_table_insert(refs, g_strndup(*line, strcspn(*line, " ")),
                                g_strdup(strchr(*line, ' ') + 1));
    return refs;
}

static char *print(Refs *refs) {
    GString *text = g_string_new(NULL);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(refs), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        g_string_append_printf(text, "%s %s\n", (char *)name->data, refs_get(refs, name->data));
    return g_string_free(text, false);
}

static bool save_base(Refs *refs, GError **error) {
    g_autofree char *text = print(refs);
    return g_file_set_contents(BASE_REFS, text, -1, error);
}

static Refs *ask(bool of_host, GError **error) {
#define ASK(error, ...)                                                                            \
    process_check(                                                                                 \
        (Process){of_host ? HOST_GIT(__VA_ARGS__) : COPYS_GIT(__VA_ARGS__), .name = "git"}, error)
    g_autofree char *listed =
        ASK(error, "for-each-ref",
            "--format=%(if)%(symref)%(then)%(else)%(refname) %(objectname)%(end)");
    if (!listed)
        return NULL;
    g_autoptr(Refs) refs = parse(listed);
    char *branch = ASK(NULL, "symbolic-ref", "HEAD");
    char *head =
        branch ? g_strdup(refs_get(refs, branch)) : ASK(error, "rev-parse", "--verify", "HEAD");
    if (!branch && !head)
        return NULL;
    if (branch)
        g_hash_table_insert(refs, g_strdup(BRANCH), branch);
    if (head)
        g_hash_table_insert(refs, g_strdup("HEAD"), head);
    if (!refs_get(refs, "refs/stash"))
        return g_steal_pointer(&refs);
    /* All but the newest are only in its log. */
    g_autofree char *older = ASK(NULL, "rev-list", "--walk-reflogs", "refs/stash", "--");
    g_autofree char *all = g_strjoin("\n", refs_get(refs, "refs/stash"), older, NULL);
    g_auto(GStrv) stashes = g_strsplit(all, "\n", -1);
    for (char **id = stashes; *id && **id; id++)
        g_hash_table_insert(refs, g_strconcat(STASH, *id, NULL), g_strdup(*id));
    g_hash_table_remove(refs, "refs/stash");
    return g_steal_pointer(&refs);
#undef ASK
}

Refs *refs_of_host(GError **error) {
    Refs *refs = ask(true, error);
    if (!refs)
        error_add_context(error, GIT_PROGRAM " cannot read the project's repository");
    return refs;
}

/* Whether the project's entries in a folder show through the layer. */
static bool shows_through(const char *path) {
    mode_t mode = examine(review.upper, path).st_mode;
    return !mode || (S_ISDIR(mode) && !layer_is_opaque(review.upper, path));
}

static GPtrArray *list_both(const char *path, bool of_layer, bool of_project) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    if (of_layer)
        g_ptr_array_extend_and_steal(names, list_folder(review.upper, path));
    if (of_project)
        g_ptr_array_extend_and_steal(names, list_folder(review.project, path));
    return names;
}

/* As the overlay would show it. A link is left out, since git would follow it. */
static bool copy_tree(const char *path, bool of_layer, bool of_project) {
    g_autofree char *to = g_strconcat(COPY, path + strlen(".git"), NULL);
    mode_t own = of_layer ? examine(review.upper, path).st_mode : 0;
    mode_t mode = own || !of_project ? own : examine(review.project, path).st_mode;
    if (g_str_has_suffix(path, ".lock") || access(to, F_OK) == 0)
        return true;
    if (S_ISREG(mode))
        return below_copy(own ? review.upper : review.project, path, AT_FDCWD, to,
                          mode & (S_IFMT | ACCESSPERMS)) ||
               errno == ENOENT;
    if (!S_ISDIR(mode))
        return true;
    if (mkdir(to, 0755) < 0)
        return false;
    of_project = of_project && (!own || shows_through(path));
    g_autoptr(GPtrArray) names = list_both(path, own, of_project);
    FOR_EACH (char, name, names) {
        g_autofree char *child = path_join(path, name);
        if (!copy_tree(child, own, of_project))
            return false;
    }
    return true;
}

/* The usual names, and any others that are in this .git. */
static GPtrArray *list_storage(bool of_layer, bool of_project) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *name = ref_storage; *name; name++)
        g_ptr_array_add(paths, path_join(".git", *name));
    g_autoptr(GPtrArray) names = list_both(".git", of_layer, of_project);
    FOR_EACH (char, name, names) {
        g_autofree char *path = path_join(".git", name);
        if (path_is_ref_storage(path) &&
            !g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    return paths;
}

static bool configure_copy(GError **error) {
    static char *hash;
    if (!hash &&
        !(hash = process_check((Process){GIT("rev-parse", "--show-object-format")}, error)))
        return false;
    g_autoptr(GString) config = g_string_new(NULL);
    git_config_append(config, "core", "repositoryformatversion", "1");
    git_config_append(config, "extensions", "objectformat", hash);
    if (access(COPY "/reftable", F_OK) == 0)
        git_config_append(config, "extensions", "refstorage", "reftable");
    g_autofree char *objects = objects_folder();
    mkdir(COPY "/refs", 0755);
    return (symlink(objects, COPY "/objects") == 0 ||
            fail_errno(error, "cannot work in the layer")) &&
           g_file_set_contents_full(COPY "/config", config->str, -1, G_FILE_SET_CONTENTS_NONE, 0600,
                                    error);
}

static Refs *copy_and_ask(bool of_layer, GError **error) {
    bool of_project = !of_layer || shows_through(".git");
    g_autoptr(GPtrArray) paths = list_storage(of_layer, of_project);
    bool is_copied = move_to_scratch(AT_FDCWD, COPY) && mkdir(COPY, 0700) == 0;
    FOR_EACH (char, path, paths)
        is_copied = is_copied && copy_tree(path, of_layer, of_project);
    if (!is_copied) {
        error_set_errno(error, "cannot copy the repository's refs");
        return NULL;
    }
    if (!of_project && !S_ISDIR(examine(review.upper, ".git").st_mode))
        return refs_new();
    return configure_copy(error) ? ask(false, error) : NULL;
}

Refs *refs_of_workspace(GError **error) {
    Refs *refs = copy_and_ask(true, error);
    if (!refs)
        error_add_context(error, GIT_PROGRAM " cannot read the workspace's refs");
    return refs;
}

Refs *refs_of_base(void) {
    g_autofree char *text = file_read_plain(BASE_REFS, GIB, NULL);
    if (text)
        return parse(text);
    Refs *refs = review.is_repository && times_show_refs_unchanged() ? refs_of_host(NULL) : NULL;
    if (refs)
        save_base(refs, NULL);
    return refs;
}

/* Of the copy, whose refs these are. NULL if its index cannot be read. */
static char *digest_copy(Refs *refs) {
    g_autoptr(GBytes) index = process_run(COPYS_GIT("ls-files", "--stage", "-z"), NULL, "", 0);
    g_autofree char *text = print(refs);
    g_autofree char *staged = index ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA1, index) : NULL;
    g_autofree char *both = g_strconcat(text, staged, NULL);
    return index ? g_compute_checksum_for_string(G_CHECKSUM_SHA1, both, -1) : NULL;
}

static bool is_copy_as_given(Refs *refs) {
    g_autofree char *given = file_read_plain(REVIEW_FROZEN, KIB, NULL);
    g_autofree char *digest = given ? digest_copy(refs) : NULL;
    return digest && g_str_equal(digest, given);
}

static bool layer_has_storage(void) {
    g_autoptr(GPtrArray) paths = list_storage(true, false);
    FOR_EACH (char, path, paths)
        if (examine(review.upper, path).st_mode)
            return true;
    return !shows_through(".git");
}

static bool remove_storage(void) {
    auto_fd folder = open_below(review.upper, ".git", O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) paths = list_storage(true, false);
    FOR_EACH (char, path, paths)
        if (folder >= 0 && !move_to_scratch(folder, path + strlen(".git/")))
            return false;
    unlink(BASE_REFS);
    unlink(REVIEW_FROZEN);
    return true;
}

bool refs_thaw(void) {
    if (!layer_has_storage())
        return true;
    g_autoptr(Refs) own = shows_through(".git") ? refs_of_workspace(NULL) : NULL;
    return own && is_copy_as_given(own) && remove_storage();
}

/* A folder is made opaque and a missing name gets a whiteout, so nothing of the host's shows. */
static bool install_entry(int from, int to, const char *name) {
    auto_fd folder = open_below(from, name, O_RDONLY | O_DIRECTORY);
    bool hides = folder >= 0 ? layer_make_opaque(folder)
                             : layer_make_whiteout(from, name) || errno == EEXIST;
    return hides &&
           renameat2(from, name, to, name, examine(to, name).st_mode ? RENAME_EXCHANGE : 0) == 0;
}

/* Moves the copy into the layer, where it hides the host's. */
static bool install_copy(GError **error) {
    mode_t mode = examine(review.project, ".git").st_mode & ALLPERMS;
    bool is_new = mkdirat(review.upper, ".git", 0700) == 0;
    auto_fd to = open_below(review.upper, ".git", O_RDONLY | O_DIRECTORY);
    auto_fd from = open_below(AT_FDCWD, COPY, O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) paths = list_storage(true, true);
    bool done = to >= 0 && (!is_new || fchmod(to, mode) == 0);
    FOR_EACH (char, path, paths)
        done = done && install_entry(from, to, path + strlen(".git/"));
    return done || fail_errno(error, "cannot give the workspace its own refs");
}

/* The workspace gets the host's news of each ref that it has neither moved nor checked out. */
static bool catch_up(Refs *own, Refs *host, GError **error) {
    g_autoptr(Refs) base = refs_of_base();
    if (!base || !shows_through(".git"))
        return true;
    g_autoptr(GString) commands = g_string_new(NULL);
    g_autoptr(GList) names = g_hash_table_get_keys(host);
    for (const GList *each = names; each; each = each->next) {
        const char *name = each->data;
        const char *old = refs_get(base, name);
        if (!g_str_has_prefix(name, "refs/") || g_str_has_prefix(name, STASH) ||
            g_strcmp0(name, refs_get(own, BRANCH)) == 0 ||
            g_strcmp0(old, refs_get(own, name)) != 0 || g_strcmp0(old, refs_get(host, name)) == 0)
            continue;
        g_string_append_printf(commands, "update %s %s\n", name, refs_get(host, name));
        g_hash_table_insert(base, g_strdup(name), g_strdup(refs_get(host, name)));
    }
    /* It fails as a whole if a name is in another's way, and the workspace then keeps its own. */
    if (commands->len == 0 ||
        !process_succeeds(
            (Process){COPYS_GIT("update-ref", "--no-deref", "--stdin"), .input = commands->str},
            NULL))
        return true;
    return install_copy(error) && save_base(base, error);
}

/* Whether a new copy would be the same as the workspace's. A copied index keeps its time. */
static bool is_up_to_date(Refs *own, Refs *host) {
    g_autofree char *base = file_read_plain(BASE_REFS, GIB, NULL);
    g_autofree char *owns = print(own);
    g_autofree char *hosts = print(host);
    struct stat index = examine(review.upper, ".git/index");
    struct stat other = examine(review.project, ".git/index");
    return g_strcmp0(base, owns) == 0 && g_str_equal(owns, hosts) &&
           index.st_size == other.st_size &&
           memcmp(&index.st_mtim, &other.st_mtim, sizeof index.st_mtim) == 0;
}

/* A repository that git cannot read does not stop a start. Applying its commits is refused. */
bool refs_freeze(GError **error) {
    if (!review.is_repository)
        return true;
    if (layer_has_storage()) {
        g_autoptr(Refs) own = refs_of_workspace(NULL);
        g_autoptr(Refs) now = own ? refs_of_host(NULL) : NULL;
        if (!now || is_up_to_date(own, now))
            return true;
        if (!shows_through(".git") || !is_copy_as_given(own))
            return catch_up(own, now, error);
    }
    if (!remove_storage())
        return fail_errno(error, "cannot give the workspace its own refs");
    g_autoptr(Refs) host = copy_and_ask(false, NULL);
    if (!host)
        return true;
    g_autofree char *digest = digest_copy(host);
    return install_copy(error) && save_base(host, error) &&
           (!digest || g_file_set_contents(REVIEW_FROZEN, digest, -1, error));
}

/* In a repository of this program's, since the project's configuration can name filters. */
Started refs_list_index(void) {
    if (!review.is_repository || !move_to_scratch(AT_FDCWD, COPY) || mkdir(COPY, 0700) < 0 ||
        !g_file_set_contents_full(COPY "/HEAD", "ref: refs/heads/none\n", -1,
                                  G_FILE_SET_CONTENTS_NONE, 0600, NULL) ||
        !configure_copy(NULL))
        return (Started){0};
    g_autofree char *copy = g_canonicalize_filename(COPY, NULL);
    return process_start(ARGV("/usr/bin/env", "-i", "GIT_CONFIG_NOSYSTEM=1",
                              "GIT_INDEX_FILE=.git/index", GIT_PROGRAM, "-C", review.project_path,
                              "--git-dir", copy, "--work-tree", ".", "ls-files", "--stage",
                              "--cached", "--modified", "-v", "-z"),
                         INDEX_PATIENCE_SECONDS);
}
