/* Finds the repository around a file, and lets git read it safely. */

#include "helpers/scanner/history/repository.h"

#include <fcntl.h>

#include "common/base/file.h"
#include "common/base/git.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/origin.h"
#include "helpers/scanner/state/program.h"

enum { CONFIG_MAX = 1024 * 1024 };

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

WorkTree *work_tree_around(const char *path) {
    char *top = top_of(path);
    if (!top)
        return NULL;
    char *own = follow_pointer(top, ".git", NULL);
    return g_memdup2(&(WorkTree){top, own, follow_pointer(own, "commondir", own)},
                     sizeof(WorkTree));
}

static bool is_hosts_pointer(const char *path) {
    return cover_find(path) && !origin_is_own(path);
}

bool work_tree_is_hosts(const WorkTree *tree) {
    g_autofree char *first = g_build_filename(tree->top, ".git", NULL);
    g_autofree char *second = g_build_filename(tree->own, "commondir", NULL);
    return (g_str_equal(tree->own, first) || is_hosts_pointer(first)) &&
           (g_str_equal(tree->common, tree->own) || is_hosts_pointer(second));
}

void work_tree_free(WorkTree *tree) {
    g_free(tree->top);
    g_free(tree->own);
    g_free(tree->common);
    g_free(tree);
}

static bool has_setting(const char *common, const char *pattern) {
    g_autofree char *path = g_build_filename(common, "config", NULL);
    g_autofree char *text = file_read_plain(path, CONFIG_MAX, NULL);
    return text && g_regex_match_simple(pattern, text,
                                        G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

bool repository_uses_sha256(const char *common) {
    return has_setting(common, "^\\s*objectformat\\s*=\\s*sha256");
}

static void put_file(const char *folder, const char *name, const char *text) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    file_overwrite(path, text, strlen(text));
}

char *repository_without_settings(const char *common) {
    static const char *const parts[] = {"objects",  "refs",    "packed-refs",
                                        "reftable", "shallow", "worktrees"};
    g_autofree char *name = name_for_path("repository-", common);
    char *folder = g_build_filename(COVER_FILES_DIR, name, NULL);
    bool is_new = mkdir(folder, 0700) == 0;
    for (size_t i = 0; is_new && i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *target = g_build_filename(common, parts[i], NULL);
        g_autofree char *link = g_build_filename(folder, parts[i], NULL);
        G_GNUC_UNUSED int made = symlink(target, link);
    }
    g_autofree char *config = g_strconcat(
        "[core]\nrepositoryformatversion=1\nbare=true\ncommitGraph=false\n[extensions]\n",
        repository_uses_sha256(common) ? "objectformat=sha256\n" : "",
        has_setting(common, "^\\s*refstorage\\s*=\\s*reftable") ? "refstorage=reftable\n" : "",
        NULL);
    g_autofree char *head_path = g_build_filename(common, "HEAD", NULL);
    g_autofree char *head = file_read_plain(head_path, PATH_MAX, NULL);
    put_file(folder, "config", config);
    put_file(folder, "HEAD", head ? head : "");
    return folder;
}
