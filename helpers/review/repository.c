#include "helpers/review/repository.h"

#include <string.h>

#include "common/base/path.h"
#include "common/base/text.h"

const char *const ref_storage[] = {"HEAD", "refs",  "packed-refs", "reftable",
                                   "logs", "index", NULL};

bool path_is_ref_storage(const char *path) {
    if (!review.is_repository || strncmp(path, ".git/", strlen(".git/")) != 0)
        return false;
    const char *name = path + strlen(".git/");
    return g_strv_contains(ref_storage, name) ||
           (g_str_has_prefix(name, "sharedindex.") && !strchr(name, '/'));
}

bool path_is_in_other_store(const char *path) {
    return path_is_within(path, ".git/modules") || path_is_within(path, ".git/lfs") ||
           path_is_within(path, ".git/worktrees");
}

char *empty_tree(void) {
    return process_check((Process){GIT("hash-object", "-t", "tree", "--stdin")}, NULL);
}

GHashTable *ask_git(const char *const *argv, const GString *input) {
    GHashTable *paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GBytes) output = process_run(argv, NULL, input->str, input->len);
    g_auto(GStrv) listed = text_split_at_nuls(output);
    for (char **each = listed; *each; each++) {
        const char *path = *each + (g_str_has_prefix(*each, "./") ? 2 : 0);
        g_hash_table_add(paths, g_strndup(path, strlen(path) - g_str_has_suffix(path, "/")));
    }
    return paths;
}
