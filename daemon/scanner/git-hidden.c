/* To git, a mask would be a new empty file, or a tracked one that has been emptied. So each hidden
 * path is excluded, and its stand-in gets whatever the index has for it. */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/git.h"
#include "common/path.h"
#include "daemon/scanner/scanner.h"

enum { EXCLUDE_MAX = 1024 * 1024 };

/* With a repository of its own making, git reads the real index and objects but no configuration,
 * which could name programs to run. */
static const char checkout_script[] =
    "set -eo pipefail; shopt -s nullglob\n"
    "cd \"$1\"; own=$2 common=$3; shift 3\n"
    "mkdir -p git/refs tree; echo 'ref: refs/heads/main' >git/HEAD\n"
    "if [[ -f $common/config && $(<\"$common/config\") == *object[fF]ormat*sha256* ]]; then\n"
    "  printf '[core]\\nrepositoryformatversion=1\\n[extensions]\\nobjectformat=sha256\\n' "
    ">git/config\n"
    "fi\n"
    "for shared in \"$own\"/sharedindex.*; do ln -s \"$shared\" git; done\n"
    "export GIT_DIR=$PWD/git GIT_WORK_TREE=$PWD/tree GIT_INDEX_FILE=$own/index\n"
    "export GIT_OBJECT_DIRECTORY=$common/objects GIT_LITERAL_PATHSPECS=1\n"
    "cd tree; git ls-files -z -- \"$@\" | xargs -0r git checkout-index -qf --\n";

static bool outdated;
/* A child fills the stand-ins, so that no new secret waits for git. */
static pid_t filler;
static int fillers_end = -1;

void git_hidden_outdate(void) {
    outdated = true;
}

void git_hidden_notice(const Found *found) {
    if (!scan.starting &&
        (g_str_equal(found->name, "exclude") ||
         (g_str_equal(found->name, "index") && origin_ask(found) != ORIGIN_WORKSPACE)))
        outdated = true;
}

/* The top of the work tree that a path is in; or NULL. */
static char *top_of(const char *path) {
    g_autofree char *folder = g_strdup(path);
    while (path_is_below_any(folder, scan.rules->roots)) {
        *strrchr(folder, '/') = '\0';
        g_autofree char *marker = g_build_filename(folder, ".git", NULL);
        if (access(marker, F_OK) == 0)
            return g_steal_pointer(&folder);
    }
    return NULL;
}

static char *follow_pointer(const char *folder, const char *name, const char *otherwise) {
    g_autofree char *file = g_build_filename(folder, name, NULL);
    char *target = git_read_pointer(file);
    return target ? target : g_strdup(otherwise ? otherwise : file);
}

/* In place, since the stand-in is mounted. A missing `from` empties it. */
static void mirror_file(const char *from, const char *to) {
    enum { SHOWN_MAX = 16 * 1024 * 1024 };
    struct stat status = {0};
    size_t size = 0;
    size_t old_size = 0;
    g_autofree char *bytes = file_read_plain(from, SHOWN_MAX, &size);
    g_autofree char *old = file_read_plain(to, SHOWN_MAX, &old_size);
    if (!old || size != old_size || (size > 0 && memcmp(bytes, old, size) != 0))
        g_file_set_contents_full(to, bytes ? bytes : "", (gssize)size, G_FILE_SET_CONTENTS_NONE,
                                 0644, NULL);
    chmod(to, bytes && lstat(from, &status) == 0 ? status.st_mode & 0777 : 0644);
}

static void mirror_folder(const char *from, const char *to) {
    g_autoptr(GDir) old = g_dir_open(to, 0, NULL);
    g_autoptr(GDir) new =
        g_file_test(from, G_FILE_TEST_IS_SYMLINK) ? NULL : g_dir_open(from, 0, NULL);
    for (const char *name = NULL; old && (name = g_dir_read_name(old));) {
        g_autofree char *path = g_build_filename(to, name, NULL);
        remove_tree(path);
    }
    for (const char *name = NULL; new && (name = g_dir_read_name(new));) {
        g_autofree char *source = g_build_filename(from, name, NULL);
        g_autofree char *path = g_build_filename(to, name, NULL);
        rename(source, path);
    }
}

typedef struct {
    char *top, *own, *common;
    GPtrArray *hidden; /* of Cover */
} WorkTree;

static void work_tree_free(void *data) {
    WorkTree *tree = data;
    g_free(tree->top);
    g_free(tree->own);
    g_free(tree->common);
    g_ptr_array_unref(tree->hidden);
    g_free(tree);
}

static bool fill_stand_ins(const WorkTree *work_tree) {
    const char *top = work_tree->top;
    const GPtrArray *hidden = work_tree->hidden;
    g_autofree char *index = g_build_filename(work_tree->own, "index", NULL);
    if (access(index, F_OK) < 0)
        return true;
    g_autofree char *scratch = scratch_folder("checkout");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "bash", "-c", checkout_script, "cordon", scratch,
                            work_tree->own, work_tree->common, NULL);
    FOR_EACH (Cover, cover, hidden)
        g_strv_builder_add(builder, path_below(cover->path, top));
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(GBytes) output = program_run((const char *const *)argv, "");
    g_autofree char *tree = g_build_filename(scratch, "tree", NULL);
    FOR_EACH (Cover, cover, hidden) {
        g_autofree char *from = path_rebase(cover->path, top, tree);
        g_autofree char *to = cover_stand_in(cover);
        /* The index may hold a link where the tree has a folder. */
        g_autofree char *parent = g_path_get_dirname(from);
        auto_fd sound = file_open_without_links(AT_FDCWD, parent, O_PATH);
        if (output)
            (S_ISDIR(cover->type) ? mirror_folder : mirror_file)(sound < 0 ? "" : from, to);
    }
    return output != NULL;
}

static void add_exclusion(GString *text, const char *relative) {
    g_string_append(text, "\n/");
    for (const char *at = relative; *at; at++) {
        if (strchr("\\*?[ ", *at))
            g_string_append_c(text, '\\');
        g_string_append_c(text, *at == '\n' || *at == '\r' ? '?' : *at);
    }
}

static void write_exclusions(void *common, void *additions, void *data) {
    g_autofree char *path = g_build_filename(common, "info", "exclude", NULL);
    g_autofree char *hosts = file_read_plain(path, EXCLUDE_MAX, NULL);
    g_autofree char *text =
        g_strconcat(hosts ? hosts : "", ((GString *)additions)->str, "\n", NULL);
    git_write_copy(common, "exclude", text);
    if (hosts && path_is_below_any(path, scan.rules->roots))
        git_link_to_copy(path, common, NULL);
    g_string_truncate(additions, 0);
}

/* Of WorkTree, by its top. */
static GHashTable *find_work_trees(const GList *covers) {
    GHashTable *trees = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, work_tree_free);
    for (; covers; covers = covers->next) {
        Cover *cover = covers->data;
        g_autofree char *top = cover->kind == COVER_HIDE && !strstr(cover->path, "/.git/")
                                   ? top_of(cover->path)
                                   : NULL;
        if (top && !g_hash_table_contains(trees, top)) {
            char *own = follow_pointer(top, ".git", NULL);
            WorkTree tree = {g_strdup(top), own, follow_pointer(own, "commondir", own),
                             g_ptr_array_new()};
            g_hash_table_insert(trees, tree.top, g_memdup2(&tree, sizeof tree));
        }
        if (top)
            g_ptr_array_add(((WorkTree *)g_hash_table_lookup(trees, top))->hidden, cover);
    }
    return trees;
}

/* A pointer is the workspace's to write, and must not lead into a hidden folder. */
static gboolean is_out_of_reach(void *top, void *value, void *data) {
    const WorkTree *tree = value;
    auto_fd common = file_open_without_links(AT_FDCWD, tree->common, O_PATH);
    return common < 0 || file_rules_find(scan.rules, scan.rules->hiding, tree->common, true);
}

/* Then a repository that the workspace made could borrow its objects, and so be shown them. */
static bool is_a_repository_hidden(const GList *covers) {
    for (; covers; covers = covers->next) {
        const Cover *cover = covers->data;
        g_autofree char *marker = g_build_filename(cover->path, ".git", NULL);
        if (cover->kind == COVER_HIDE && S_ISDIR(cover->type) &&
            (g_str_has_suffix(cover->path, ".git") || access(marker, F_OK) == 0))
            return true;
    }
    return false;
}

static void exclude(const GList *trees) {
    /* Of GString, by repository. One stays, so that its last exclusion can be taken back. */
    static GHashTable *exclusions;
    if (!exclusions)
        exclusions = g_hash_table_new(g_str_hash, g_str_equal);
    for (; trees; trees = trees->next) {
        const WorkTree *tree = trees->data;
        if (!g_hash_table_contains(exclusions, tree->common))
            g_hash_table_insert(exclusions, g_strdup(tree->common), g_string_new(NULL));
        FOR_EACH (Cover, cover, tree->hidden)
            add_exclusion(g_hash_table_lookup(exclusions, tree->common),
                          path_below(cover->path, tree->top));
    }
    g_hash_table_foreach(exclusions, write_exclusions, NULL);
}

static void set_outcome(bool is_complete) {
    covers_set_warning(is_complete ? ""
                                   : "a hidden file that git tracks reads as empty, since an index "
                                     "cannot be read or a repository is hidden; do not commit it");
}

static void start_filler(const GList *trees) {
    enum { FILL_SECONDS_MAX = 20 };
    if ((filler = fork()) == 0) {
        bool complete = true;
        alarm(FILL_SECONDS_MAX);
        close_range(SCANNER_CHANNEL, SCANNER_FD_END - 1, 0);
        for (; trees; trees = trees->next)
            complete = fill_stand_ins(trees->data) && complete;
        _exit(complete ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    if (filler < 0 || (fillers_end = pidfd_open(filler, 0)) < 0)
        set_outcome(false);
}

int git_hidden_busy(void) {
    return fillers_end;
}

void git_hidden_update(void) {
    int status = 0;
    if (fillers_end >= 0 && waitpid(filler, &status, WNOHANG) != 0) {
        fd_clear(&fillers_end);
        set_outcome(status == 0);
    }
    if (!outdated || fillers_end >= 0)
        return;
    outdated = false;
    g_autoptr(GList) covers = covers_all();
    g_autoptr(GHashTable) by_top = find_work_trees(covers);
    g_hash_table_foreach_remove(by_top, is_out_of_reach, NULL);
    g_autoptr(GList) trees = g_hash_table_get_values(by_top);
    bool may_fill = !is_a_repository_hidden(covers);
    exclude(trees);
    if (trees && may_fill)
        start_filler(trees);
    else
        set_outcome(!trees);
}
