/* Finds what differs. It walks only the layer, and those of the project's folders that it hides. */
#include <string.h>

#include "common/error.h"
#include "common/text.h"
#include "daemon/review/review.h"

static bool has_same_content(const char *path, mode_t type) {
    if (S_ISLNK(type)) {
        g_autofree char *before = read_link(review.project, path);
        g_autofree char *after = read_link(review.upper, path);
        return g_str_equal(before, after);
    }
    static char blocks[2][65536];
    auto_fd before = open_file(review.project, path);
    auto_fd after = open_file(review.upper, path);
    ssize_t size = 0;
    while ((size = read(before, blocks[0], sizeof blocks[0])) > 0)
        if (read(after, blocks[1], sizeof blocks[1]) != size ||
            memcmp(blocks[0], blocks[1], size) != 0)
            return false;
    return size == 0;
}

/* No file gets a set-id bit on the host. */
static mode_t mode_of(const struct stat *status) {
    return status->st_mode & (S_IFMT | (S_ISDIR(status->st_mode) ? ALLPERMS : ACCESSPERMS));
}

static bool has_conflict(const char *path, const struct stat *before, const struct stat *after) {
    if (!before->st_mode)
        return S_ISREG(after->st_mode) && layer_has_origin(path);
    /* A folder's times change with what is in it; its mode alone changes only one of them. */
    bool only_entries = S_ISDIR(before->st_mode) &&
                        memcmp(&before->st_ctim, &before->st_mtim, sizeof before->st_ctim) == 0;
    return !only_entries && layer_is_outdated(path, before);
}

static void note_change(const char *path, const struct stat *before, const struct stat *after) {
    if (mode_of(before) == mode_of(after) &&
        (!after->st_mode || S_ISDIR(after->st_mode) ||
         (before->st_size == after->st_size && has_same_content(path, after->st_mode))))
        return;
    Change change = {g_strdup(path), mode_of(before), mode_of(after), after->st_size,
                     has_conflict(path, before, after)};
    g_ptr_array_add(review.changes, g_memdup2(&change, sizeof change));
}

/* `is_hidden`: what the project has at this path shows only if the layer has it too. */
static bool compare(const char *path, bool is_hidden, GError **error) {
    if (strlen(path) >= PATH_MAX - NAME_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a path is too long, under %.200s", path) ||
               hint(error, "Delete it inside the workspace.");
    struct stat before = examine(review.project, path);
    struct stat after = examine(review.upper, path);
    /* A whiteout; or a socket or a pipe, which means nothing outside. */
    if (!S_ISREG(after.st_mode) && !S_ISDIR(after.st_mode) && !S_ISLNK(after.st_mode))
        after.st_mode = 0;
    if (*path)
        note_change(path, &before, &after);
    is_hidden = is_hidden || !S_ISDIR(after.st_mode) || layer_is_opaque(path);
    g_autoptr(GPtrArray) names = list_folder(review.upper, path);
    if (is_hidden && S_ISDIR(before.st_mode)) {
        g_ptr_array_extend_and_steal(names, list_folder(review.project, path));
        g_ptr_array_sort(names, strings_compare);
    }
    const char *last = "";
    FOR_EACH (char, name, names) {
        g_autofree char *child = path_join(path, name);
        if (!g_str_equal(name, last) && !g_str_equal(child, STAGING) &&
            !compare(child, is_hidden, error))
            return false;
        last = name;
    }
    return work_progress(0, "comparing", error);
}

bool changes_find(GError **error) {
    review.changes = g_ptr_array_new();
    return compare("", false, error);
}
