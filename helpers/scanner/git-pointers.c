/* The pointer files that git writes for a new worktree or a submodule. They are harmless while they
 * lead to one of the host's repositories, whose configuration and hooks are protected. */

#include "helpers/scanner/git-pointers.h"

#include <fcntl.h>

#include "common/base/content.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "helpers/scanner/state/covers.h"
#include "helpers/scanner/state/notices.h"
#include "helpers/scanner/state/origin.h"
#include "helpers/scanner/state/places.h"

bool git_is_pointer(const char *path) {
    const char *name = strrchr(path, '/') + 1;
    return g_str_equal(name, ".git") ||
           ((g_str_equal(name, "gitdir") || g_str_equal(name, "commondir")) &&
            place_is_in_repository(path));
}

bool git_is_sample_hook(const char *path) {
    return g_str_has_suffix(path, ".sample") && place_is_in_repository(path);
}

static bool is_hosts_repository(const char *folder) {
    g_autofree char *config = g_build_filename(folder, "config", NULL);
    return cover_find(config) && place_is_in_repository(config);
}

char *git_repository_of_record(const char *record) {
    g_autofree char *records = g_path_get_dirname(record);
    g_autofree char *repository = g_path_get_dirname(records);
    auto_fd sound = file_open_without_links(AT_FDCWD, record, O_PATH | O_DIRECTORY);
    return sound >= 0 && g_str_has_suffix(records, "/worktrees") && is_hosts_repository(repository)
               ? g_steal_pointer(&repository)
               : NULL;
}

/* What git takes it for, or NULL. A ".." after a name is refused: that name could be a link, and
 * git would follow it. */
static char *read_text(const Content *content, const char *prefix) {
    size_t size = 0;
    const char *bytes =
        content->kind == CONTENT_FILE ? g_bytes_get_data(content->bytes, &size) : NULL;
    g_autofree char *text =
        size > 0 && size < PATH_MAX && bytes[size - 1] == '\n' ? g_strndup(bytes, size - 1) : NULL;
    if (!text || strlen(text) != size - 1 || !g_str_has_prefix(text, prefix) ||
        strpbrk(text, "\r\n"))
        return NULL;
    const char *rest = text + strlen(prefix);
    while (g_str_has_prefix(rest, "../"))
        rest += strlen("../");
    return g_str_equal(rest, "..") || !(strstr(rest, "/../") || g_str_has_suffix(rest, "/.."))
               ? g_strdup(text + strlen(prefix))
               : NULL;
}

static Verdict put_pointer(const char *path, const char *prefix, const char *target,
                           Verdict verdict) {
    char *text = g_strconcat(prefix, target, "\n", NULL);
    g_auto(Content) content = content_new(CONTENT_FILE, g_bytes_new_take(text, strlen(text)));
    if (!content_write(AT_FDCWD, path, &content))
        return VERDICT_REPORTED;
    origin_keep(path, &content, verdict);
    return verdict;
}

/* NULL unless the two are in one of the mounted folders, so that it leads the same way inside. */
static char *relative_path(const char *from, const char *to) {
    GString *path = g_string_new(NULL);
    g_autofree char *above = g_strdup(from);
    for (; !path_is_within(to, above) && path_is_below_any(above, scan.rules->roots);
         *strrchr(above, '/') = '\0')
        g_string_append(path, "../");
    if (path_is_within(to, above))
        g_string_append(path, path_below(to, above));
    return g_string_free(path, !path_is_within(to, above));
}

/* git writes the paths that it sees, and a folder may be mounted elsewhere than the host has it. */
static char *find_on_host(const char *text, const char *pointer) {
    Access access = ACCESS_READ;
    g_autofree char *folder = g_path_get_dirname(pointer);
    g_autofree char *path = g_canonicalize_filename(text, folder);
    char *mapped = *text == '/' ? place_on_host(path, &access) : NULL;
    return mapped || !path_is_below_any(path, scan.rules->roots) ? mapped : g_steal_pointer(&path);
}

/* Without that commondir, git would take the record for a repository of its own. */
static bool is_sound_record(const char *record) {
    g_autofree char *repository = git_repository_of_record(record);
    g_autofree char *path = g_build_filename(record, "commondir", NULL);
    g_auto(Content) content = content_read(AT_FDCWD, path);
    g_autofree char *text = read_text(&content, "");
    return repository && g_strcmp0(text, "../..") == 0;
}

static Verdict examine_work_trees_pointer(const char *path, const Content *content,
                                          const char *text) {
    g_autofree char *target = find_on_host(text, path);
    bool is_worktree = target && is_sound_record(target);
    g_autofree char *folder = g_path_get_dirname(path);
    if (!is_worktree && !(target && strstr(target, "/modules/") && is_hosts_repository(target)))
        return VERDICT_REPORTED;
    if (*text != '/' || g_str_equal(text, target)) {
        if (!is_worktree)
            origin_keep(path, content, VERDICT_HOSTS);
        return is_worktree ? VERDICT_HARMLESS : VERDICT_HOSTS;
    }
    g_autofree char *relative = relative_path(folder, target);
    return put_pointer(path, "gitdir: ", relative ? relative : target,
                       relative ? VERDICT_HARMLESS : VERDICT_HOSTS);
}

static Verdict examine_back_pointer(const char *path, const char *text) {
    g_autofree char *target = find_on_host(text, path);
    g_autofree char *work_tree = g_path_get_dirname(text);
    g_autofree char *record = g_path_get_dirname(path);
    if (!target)
        notice_set(
            NOTICE_WORKTREE, record, text,
            "is of a worktree at %.1024s, outside every mount, so the host will not have its "
            "files, only what you commit there; add worktrees inside the project",
            work_tree);
    if (!target || *text != '/' || g_str_equal(text, target))
        return VERDICT_HARMLESS;
    return put_pointer(path, "", target, VERDICT_HOSTS);
}

Verdict git_examine_pointer(const char *path, const Content *content) {
    bool is_work_trees = g_str_has_suffix(path, "/.git");
    g_autofree char *text = read_text(content, is_work_trees ? "gitdir: " : "");
    g_autofree char *record = g_path_get_dirname(path);
    g_autofree char *repository = git_repository_of_record(record);
    if (!text || !(is_work_trees || repository))
        return VERDICT_REPORTED;
    if (is_work_trees)
        return examine_work_trees_pointer(path, content, text);
    if (g_str_has_suffix(path, "/gitdir"))
        return examine_back_pointer(path, text);
    return g_str_equal(text, "../..") ? VERDICT_HARMLESS : VERDICT_REPORTED;
}
