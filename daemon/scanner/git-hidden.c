/* To git, a mask would be a new empty file, or a tracked one that has been emptied. So each hidden
 * path is excluded, and its stand-in gets whatever the index has for it. */

#include <fcntl.h>
#include <stdio.h>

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

static bool fill_stand_ins(const char *top, const char *own, const char *common,
                           GPtrArray *hidden) {
    const char *scratch = scratch_folder();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "bash", "-c", checkout_script, "cordon", scratch, own, common,
                            NULL);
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

/* Of GPtrArray of Cover, by the top of their work tree. Empty if any repository is itself hidden:
 * then a repository that the workspace made could borrow its objects. */
static GHashTable *hidden_by_top(void) {
    GHashTable *tops =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GList) all = covers_all();
    for (const GList *each = all; each; each = each->next) {
        Cover *cover = each->data;
        g_autofree char *top = cover->kind == COVER_HIDE && !strstr(cover->path, "/.git/")
                                   ? top_of(cover->path)
                                   : NULL;
        if (cover->kind == COVER_HIDE && g_str_has_suffix(cover->path, "/.git")) {
            g_hash_table_remove_all(tops);
            break;
        }
        if (top && !g_hash_table_contains(tops, top))
            g_hash_table_insert(tops, g_strdup(top), g_ptr_array_new());
        if (top)
            g_ptr_array_add(g_hash_table_lookup(tops, top), cover);
    }
    return tops;
}

void git_hidden_update(void) {
    /* Of GString, by repository. One stays, so that its last exclusion can be taken back. */
    static GHashTable *exclusions;
    if (!outdated)
        return;
    outdated = false;
    if (!exclusions)
        exclusions = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) tops = hidden_by_top();
    g_autoptr(GList) names = g_hash_table_get_keys(tops);
    bool complete = true;
    for (const GList *top = names; top; top = top->next) {
        GPtrArray *hidden = g_hash_table_lookup(tops, top->data);
        g_autofree char *own = follow_pointer(top->data, ".git", NULL);
        g_autofree char *common = follow_pointer(own, "commondir", own);
        g_autofree char *index = g_build_filename(own, "index", NULL);
        /* A pointer is the workspace's to write, and must not lead into a hidden folder. */
        if (file_rules_find(scan.rules, scan.rules->hiding, common, true) ||
            access(common, F_OK) < 0)
            continue;
        if (!g_hash_table_contains(exclusions, common))
            g_hash_table_insert(exclusions, g_strdup(common), g_string_new(NULL));
        FOR_EACH (Cover, cover, hidden)
            add_exclusion(g_hash_table_lookup(exclusions, common),
                          path_below(cover->path, top->data));
        complete =
            (access(index, F_OK) < 0 || fill_stand_ins(top->data, own, common, hidden)) && complete;
    }
    g_hash_table_foreach(exclusions, write_exclusions, NULL);
    covers_set_warning(complete ? ""
                                : GIT_PROGRAM " could not read an index, so a tracked file that is "
                                              "hidden reads as empty; do not commit it");
}
