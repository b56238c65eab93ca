/* git replaces its configuration by renaming, which fails on a mount point. But it follows a link
 * first, so a link mounted over the host's file leads its writes to a private copy. */

#include "helpers/scanner/git-config.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "common/base/file.h"
#include "common/base/git-secrets.h"
#include "common/base/git.h"
#include "common/base/host-paths.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/plan/boundary.h"
#include "helpers/scanner/held/holding.h"
#include "helpers/scanner/history/index.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/link-targets.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/places.h"
#include "helpers/scanner/state/program.h"

enum { CONFIG_MAX = 1024 * 1024, MERGED_KEYS_MAX = 128, INCLUDES_MAX = 32 };

/* Of GPtrArray of values, by key. */
static GHashTable *parse(const char *text) {
    GHashTable *settings =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_auto(GStrv) entries = git_config_list(text, program_run);
    for (char **entry = entries; entry && *entry; entry++) {
        g_auto(GStrv) pair = g_strsplit(*entry, "\n", 2);
        if (!pair[0])
            continue;
        if (!g_hash_table_contains(settings, pair[0]))
            g_hash_table_insert(settings, g_strdup(pair[0]),
                                g_ptr_array_new_null_terminated(1, g_free, true));
        g_ptr_array_add(g_hash_table_lookup(settings, pair[0]),
                        g_strdup(pair[1] ? pair[1] : "true"));
    }
    return settings;
}

static const char *const *values_of(GHashTable *settings, const char *key) {
    static const char *const none[] = {NULL};
    const GPtrArray *values = g_hash_table_lookup(settings, key);
    return values ? (const char *const *)values->pdata : none;
}

static bool is_shown_whole(const char *path) {
    const Pattern *pattern = file_rules_match(scan.rules, scan.rules->hiding, path, false);
    return pattern && pattern->negated;
}

/* The same for a file of the host's, and the user is told. */
static char *text_to_show(const char *path, const char *text) {
    char *shown =
        is_shown_whole(path) ? g_strdup(text) : git_config_without_secrets(text, program_run);
    if (g_str_equal(shown, text))
        notice_clear(NOTICE_SECRETS, path);
    else
        notice_set(NOTICE_SECRETS, path, "",
                   "shows without its logins, tokens and credential helpers; give the key with "
                   "credentials, or name the file in secrets.show");
    return shown;
}

static char *copy_path(const char *repository, const char *name) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, repository, -1);
    return g_strdup_printf(GIT_COPIES_DIR "/%.16s-%s", digest, name);
}

/* The workspace can write this folder, but a rename follows nothing that it has put there. */
void git_write_copy(const char *repository, const char *name, const char *text) {
    g_autofree char *path = copy_path(repository, name);
    g_autofree char *present = file_read_plain(path, CONFIG_MAX, NULL);
    if (g_strcmp0(present, text) != 0)
        g_file_set_contents_full(path, text, -1,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                 0644, NULL);
}

void git_link_to_copy(const char *path, const char *repository, const char *rule) {
    g_autofree char *copy = copy_path(repository, strrchr(path, '/') + 1);
    g_autofree char *cover_file = cover_file_path(cover_add(path, COVER_REPLACE, rule, S_IFLNK));
    if (!scan.lists_only && symlink(copy, cover_file) < 0 && errno != EEXIST)
        scan_fail("cordon start brings it back.", "cannot make a link for %s: %s", path,
                  strerror(errno));
}

static bool edit(const char *file, const char *action, const char *key, const char *value) {
    g_autoptr(GBytes) output = program_run(
        (const char *[]){GIT_PROGRAM, "config", "--file", file, action, "--", key, value, NULL},
        "");
    return output != NULL;
}

/* Makes the host's changes in the workspace's text, key by key. NULL if that cannot be done. */
static char *merge(const char *own, const char *before, const char *after) {
    g_autofree char *scratch = scratch_folder("merge");
    g_autofree char *file = g_build_filename(scratch, "config", NULL);
    g_autoptr(GHashTable) old = parse(before);
    g_autoptr(GHashTable) new = parse(after);
    g_autoptr(GList) names = g_list_concat(g_hash_table_get_keys(new), g_hash_table_get_keys(old));
    g_autoptr(GHashTable) merged = g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_file_set_contents(file, own, -1, NULL))
        return NULL;
    for (const GList *name = names; name; name = name->next) {
        if (g_strv_equal(values_of(old, name->data), values_of(new, name->data)) ||
            !g_hash_table_add(merged, name->data))
            continue;
        if (g_hash_table_size(merged) > MERGED_KEYS_MAX)
            return NULL;
        edit(file, "--unset-all", name->data, NULL);
        for (const char *const *value = values_of(new, name->data); *value; value++)
            if (!edit(file, "--add", name->data, *value))
                return NULL;
    }
    return file_read_plain(file, 2 * CONFIG_MAX, NULL);
}

/* A copy has the host's secrets if an earlier release made it, or the file was shown then. */
static char *merge_harmless(const char *own, const char *before, const char *after) {
    g_autofree char *harmless = git_config_without_secrets(before, program_run);
    g_autofree char *kept = g_str_equal(harmless, before)
                                ? g_strdup(own)
                                : git_config_without_secrets(own, program_run);
    return merge(kept, harmless, after);
}

/* Where a submodule's files are, on the host; or NULL. */
static char *named_work_tree(const char *text, const char *repository) {
    g_autoptr(GHashTable) settings = strcasestr(text, "worktree") ? parse(text) : NULL;
    const char *named = settings ? values_of(settings, "core.worktree")[0] : NULL;
    return named ? path_expand(named, "/", repository) : NULL;
}

static char *replace_value(const char *text, const char *key, const char *value) {
    g_autofree char *scratch = scratch_folder("merge");
    g_autofree char *file = g_build_filename(scratch, "config", NULL);
    return g_file_set_contents(file, text, -1, NULL) && edit(file, "--replace-all", key, value)
               ? file_read_plain(file, 2 * CONFIG_MAX, NULL)
               : NULL;
}

static char *adapt(const char *text, const char *repository) {
    g_autofree char *work_tree = named_work_tree(text, repository);
    g_autofree char *inside =
        work_tree ? boundary_path_inside(scan.boundary.whole, work_tree) : NULL;
    g_autofree char *own = inside ? boundary_path_inside(scan.boundary.whole, repository) : NULL;
    g_autofree char *seen = own ? named_work_tree(text, own) : NULL;
    /* In place of the host's: git submodule stops at a key that has two values. */
    g_autofree char *moved = inside && g_strcmp0(seen, inside) != 0
                                 ? replace_value(text, "core.worktree", inside)
                                 : NULL;
    GString *config = g_string_new(moved ? moved : text);
    g_autofree char *exclude = g_build_filename(repository, "info", "exclude", NULL);
    g_autofree char *own_exclude = copy_path(repository, "exclude");
    if (access(exclude, F_OK) < 0)
        git_config_append(config, "core", "excludesFile", own_exclude);
    return g_string_free(config, false);
}

void git_config_cover(const char *path, const char *rule) {
    g_autofree char *repository = g_path_get_dirname(path);
    g_autofree char *text = file_read_plain(path, CONFIG_MAX, NULL);
    if (!text || scan.lists_only) {
        cover_add(path, COVER_PROTECT, rule, 0);
        return;
    }
    g_autofree char *harmless = text_to_show(path, text);
    g_autofree char *hosts = adapt(harmless, repository);
    g_autofree char *own_path = copy_path(repository, "config");
    g_autofree char *base_path = copy_path(repository, "base");
    g_autofree char *own = file_read_plain(own_path, CONFIG_MAX, NULL);
    g_autofree char *base = file_read_plain(base_path, CONFIG_MAX, NULL);
    if (!own)
        git_write_copy(repository, "config", hosts);
    git_link_to_copy(path, repository, rule);
    if (own && g_strcmp0(base, hosts) != 0) {
        /* The host's file is open to writing until this is mounted, and merging takes a while. */
        covers_flush();
        g_autofree char *merged = NULL;
        if (base && !g_str_equal(own, base))
            merged =
                is_shown_whole(path) ? merge(own, base, hosts) : merge_harmless(own, base, hosts);
        git_write_copy(repository, "config", merged ? merged : hosts);
    }
    git_write_copy(repository, "base", hosts);
}

static bool is_tracked(const char *path) {
    g_autoptr(WorkTree) tree = place_is_in_repository(path) ? NULL : work_tree_around(path);
    g_autoptr(GHashTable) index = tree ? index_list(tree) : NULL;
    return index && g_hash_table_contains(index, path);
}

/* What to show of the file; NULL if it can show as it is. A cover that is there must go on
 * following the host. */
static char *harmless_text(const char *path) {
    g_autofree char *text = scan.lists_only ? NULL : file_read_plain(path, CONFIG_MAX, NULL);
    g_autofree char *harmless = text ? text_to_show(path, text) : NULL;
    const Cover *cover = cover_find(path);
    return g_strcmp0(text, harmless) != 0 || (cover && cover->kind == COVER_REPLACE)
               ? g_steal_pointer(&harmless)
               : NULL;
}

bool git_config_has_secrets(const char *path) {
    g_autofree char *harmless = harmless_text(path);
    return harmless != NULL;
}

bool git_config_cover_secrets(const char *path) {
    g_autofree char *harmless = place_is_hidden(path, false) ? NULL : harmless_text(path);
    if (!harmless)
        return false;
    /* git would take other text for a change, and commit it. */
    if (is_tracked(path)) {
        links_follow(path, COVER_HIDE, GIT_CONFIG_RULE);
        return true;
    }
    holding_remove(path);
    g_autofree char *cover_file =
        cover_file_path(cover_add(path, COVER_REPLACE, GIT_CONFIG_RULE, S_IFREG));
    file_overwrite(cover_file, harmless, strlen(harmless));
    return true;
}

static char *work_tree_of(const char *repository) {
    g_autofree char *back = g_build_filename(repository, "gitdir", NULL);
    g_autofree char *pointer = git_read_pointer(back);
    g_autofree char *path = g_build_filename(repository, "config", NULL);
    g_autofree char *text = file_read_plain(path, CONFIG_MAX, NULL);
    char *named = text ? named_work_tree(text, repository) : NULL;
    return named ? named : g_path_get_dirname(pointer ? pointer : repository);
}

/* Each worktree has its own hooks at a relative path. */
static GPtrArray *work_trees_of(const char *repository) {
    GPtrArray *trees = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *records = g_build_filename(repository, "worktrees", NULL);
    g_autoptr(GDir) folder = g_dir_open(records, 0, NULL);
    g_ptr_array_add(trees, work_tree_of(repository));
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *record = g_build_filename(records, name, NULL);
        g_ptr_array_add(trees, work_tree_of(record));
    }
    return trees;
}

/* The scripts in husky's "_" run those beside it. */
static void protect_hooks(const char *hooks) {
    bool is_husky = g_str_has_suffix(hooks, "/.husky/_");
    g_autofree char *folder = is_husky ? g_path_get_dirname(hooks) : g_strdup(hooks);
    links_follow(folder, COVER_PROTECT, HOOKS_PATH_RULE);
}

static void follow(const char *path, const char *repository, unsigned *files) {
    g_autofree char *text =
        ++*files > INCLUDES_MAX ? NULL : file_read_plain(path, CONFIG_MAX, NULL);
    if (!text || !(strcasestr(text, "hookspath") || strcasestr(text, "include")))
        return;
    g_autoptr(GHashTable) settings = parse(text);
    g_autoptr(GList) names = g_hash_table_get_keys(settings);
    g_autoptr(GPtrArray) trees = work_trees_of(repository);
    g_autofree char *folder = g_path_get_dirname(path);
    const char *home = g_environ_getenv((char **)scan.boundary.environment, "HOME");
    for (const char *const *value = values_of(settings, "core.hookspath"); *value; value++) {
        FOR_EACH (char, tree, trees) {
            g_autofree char *hooks = path_expand(*value, home, tree);
            protect_hooks(hooks);
        }
    }
    for (const GList *name = names; name; name = name->next) {
        for (const char *const *value = values_of(settings, name->data);
             *value && fnmatch("include*.path", name->data, 0) == 0; value++) {
            g_autofree char *included = path_expand(*value, home, folder);
            links_follow(included, COVER_PROTECT, GIT_CONFIG_RULE);
            follow(included, repository, files);
        }
    }
}

void git_config_follow(const char *path) {
    g_autofree char *repository = g_path_get_dirname(path);
    follow(path, repository, &(unsigned){0});
}
