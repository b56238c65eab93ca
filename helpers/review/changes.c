#include "helpers/review/changes.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/work.h"
#include "helpers/review/base.h"
#include "helpers/review/below.h"
#include "helpers/review/layer.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"

/* What becomes of the project's entries that a folder of the layer lacks. */
typedef enum {
    ENTRIES_SHOW,
    ENTRIES_DELETED,
    ENTRIES_UNSEEN, /* the workspace made the folder, and the host has made one too */
} Entries;

/* No file gets a set-id bit on the host. */
static mode_t mode_of(const struct stat *status) {
    return status->st_mode & (S_IFMT | (S_ISDIR(status->st_mode) ? ALLPERMS : ACCESSPERMS));
}

static Change *add_change(const char *path, const struct stat *before, const struct stat *after) {
    Change change = {g_strdup(path), mode_of(before), mode_of(after), after->st_size,
                     stamp_of(before)};
    g_ptr_array_add(review.changes, g_memdup2(&change, sizeof change));
    return review.changes->pdata[review.changes->len - 1];
}

static Change *note_change(const char *path, const struct stat *before, const struct stat *after) {
    bool is_folder = S_ISDIR(after->st_mode);
    if (mode_of(before) == mode_of(after) &&
        (!after->st_mode || is_folder || below_equal(review.project, path, review.upper, path)))
        return NULL;
    bool host_changed = !base_matches(review.project, path);
    /* The layer has only a copy of what the workspace found, so the change is the host's alone. */
    if (host_changed && after->st_mode && (!is_folder || S_ISDIR(before->st_mode)) &&
        base_matches(review.upper, path))
        return NULL;
    Change *change = add_change(path, before, after);
    change->host_changed = host_changed;
    if (host_changed)
        change->conflict =
            base_is_in_doubt(path)
                ? "the host may have changed it, and this layer has no record to tell"
                : HOST_CHANGED;
    return change;
}

static bool compare(const char *path, Entries above, GError **error) {
    if (strlen(path) >= PATH_MAX - NAME_MAX)
        return fail(error, ERROR_LIMIT_EXCEEDED, "a path is too long, under %.200s", path) ||
               hint(error, "Delete it inside the workspace.");
    struct stat before = examine(review.project, path);
    struct stat after = examine(review.upper, path);
    if (path_is_ref_storage(path)) {
        add_change(path, &before, &after);
        return true;
    }
    /* A whiteout; or a socket or a pipe, which means nothing outside. */
    if (!S_ISREG(after.st_mode) && !S_ISDIR(after.st_mode) && !S_ISLNK(after.st_mode))
        after.st_mode = 0;
    Change *change = *path ? note_change(path, &before, &after) : NULL;
    guint count = review.changes->len;
    Entries entries = !S_ISDIR(after.st_mode) ? ENTRIES_DELETED
                      : above == ENTRIES_SHOW && !layer_is_opaque(review.upper, path) ? ENTRIES_SHOW
                      : base_mode(path) ? ENTRIES_DELETED
                                        : ENTRIES_UNSEEN;
    g_autoptr(GPtrArray) names =
        S_ISDIR(after.st_mode) ? list_folder(review.upper, path) : g_ptr_array_new_full(0, g_free);
    if (entries == ENTRIES_DELETED && S_ISDIR(before.st_mode)) {
        g_ptr_array_extend_and_steal(names, list_folder(review.project, path));
        g_ptr_array_sort(names, strings_compare);
    }
    const char *last = "";
    FOR_EACH (char, name, names) {
        g_autofree char *child = path_join(path, name);
        if (!g_str_equal(name, last) && !g_str_equal(child, STAGING) &&
            !compare(child, entries, error))
            return false;
        last = name;
    }
    /* The host has removed a folder in which the workspace has left nothing new. */
    if (change && S_ISDIR(after.st_mode) && count == review.changes->len &&
        base_matches(review.upper, path))
        g_ptr_array_set_size(review.changes, (int)count - 1);
    return work_progress(0, "comparing", error);
}

bool changes_find(GError **error) {
    review.changes = g_ptr_array_new_with_free_func(change_free);
    return compare("", ENTRIES_SHOW, error);
}

GHashTable *changes_index(void) {
    GHashTable *by_path = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Change, change, review.changes)
        g_hash_table_insert(by_path, change->path, change);
    return by_path;
}
