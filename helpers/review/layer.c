#include "helpers/review/layer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "common/base/error.h"
#include "common/wire/archive-format.h"
#include "helpers/review/below.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"

#define OPAQUE "user.overlay.opaque"

static bool is_whiteout(const struct stat *status) {
    return (S_ISCHR(status->st_mode) && status->st_rdev == 0) || S_ISFIFO(status->st_mode);
}

/* A home that is itself on an overlay, as in a container, cannot hold a whiteout. A layer there is
 * never mounted, and a pipe means a deletion as well. */
bool layer_make_whiteout(int folder, const char *name) {
    return mknodat(folder, name, S_IFCHR, 0) == 0 ||
           (errno == EPERM && mknodat(folder, name, S_IFIFO, 0) == 0);
}

static int open_folder(int layer, const char *path) {
    return open_below(layer, *path ? path : ".", O_RDONLY | O_DIRECTORY);
}

bool layer_is_opaque(int layer, const char *path) {
    char value = 0;
    auto_fd folder = open_folder(layer, path);
    return *path && fgetxattr(folder, OPAQUE, &value, 1) == 1 && value == 'y';
}

bool layer_make_opaque(int folder) {
    return fsetxattr(folder, OPAQUE, "y", 1, 0) == 0;
}

/* Replaces a folder's mark with one for each of the project's entries, which can then go singly. */
static bool unfold(int layer, const char *path) {
    auto_fd folder = open_folder(layer, path);
    g_autoptr(GPtrArray) names = list_folder(review.project, path);
    FOR_EACH (char, name, names) {
        auto_fd child = open_folder(folder, name);
        if (child >= 0 ? !layer_make_opaque(child)
                       : !layer_make_whiteout(folder, name) && errno != EEXIST)
            return false;
    }
    return fremovexattr(folder, OPAQUE) == 0;
}

/* In place of a whiteout, a folder that shows nothing. */
static bool revive(int parent, const char *name) {
    static const char draft[] = SCRATCH "/revived";
    return mkdir(draft, 0700) == 0 && setxattr(draft, OPAQUE, "y", 1, 0) == 0 &&
           renameat2(AT_FDCWD, draft, parent, name, RENAME_EXCHANGE) == 0 && unlink(draft) == 0;
}

typedef struct {
    GHashTable *pending;  /* the paths of changes that stay */
    GHashTable *staying;  /* those, and the folders above them */
    GHashTable *restored; /* the folders above what is discarded */
    int kept;
} Tidying;

/* A folder for what leaves this one, with the same mode and mark. */
static int open_kept_folder(int kept, const char *path) {
    const char *name = NULL;
    auto_fd parent = *path ? open_parent(kept, path, &name) : -1;
    auto_fd kept_folder = !*path || mkdirat(parent, name, 0700) == 0 ? open_folder(kept, path) : -1;
    return kept_folder >= 0 &&
                   fchmod(kept_folder, examine(review.upper, path).st_mode & ALLPERMS) == 0 &&
                   (!layer_is_opaque(review.upper, path) || layer_make_opaque(kept_folder))
               ? g_steal_fd(&kept_folder)
               : -1;
}

static bool tidy(const Tidying *tidying, const char *path, GError **error) {
    auto_fd folder = open_folder(review.upper, path);
    mode_t hosts = examine(review.project, path).st_mode;
    if (folder < 0 || path_is_ref_storage(path))
        return true;
    auto_fd kept_folder = open_kept_folder(tidying->kept, path);
    if (kept_folder < 0 || (layer_is_opaque(review.upper, path) && !unfold(review.upper, path)) ||
        (S_ISDIR(hosts) && !g_hash_table_contains(tidying->pending, path) &&
         fchmod(folder, hosts & ALLPERMS) < 0))
        return fail_errno(error, "cannot change the layer at %s", path);
    g_autoptr(GPtrArray) names = list_folder(review.upper, path);
    FOR_EACH (char, name, names) {
        g_autofree char *child = path_join(path, name);
        struct stat status = examine(review.upper, child);
        bool stays = g_hash_table_contains(tidying->staying, child);
        bool revives =
            stays && is_whiteout(&status) && g_hash_table_contains(tidying->restored, child);
        if (revives)
            g_hash_table_remove(tidying->pending, child);
        if (stays ? revives && !revive(folder, name)
                  : renameat(folder, name, kept_folder, name) < 0)
            return fail_errno(error, "cannot change the layer at %s", child);
        if (stays && !tidy(tidying, child, error))
            return false;
    }
    return true;
}

bool layer_tidy(bool restores, int kept, GError **error) {
    g_autoptr(GHashTable) pending = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) staying = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) restored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (Change, change, review.changes) {
        if (!change->is_settled) {
            g_hash_table_add(pending, change->path);
            g_hash_table_add(staying, g_strdup(change->path));
        }
        if (!change->is_settled || restores)
            add_folders_above(change->is_settled ? restored : staying, change->path);
        if (change->is_settled && g_str_equal(change->path, ".git/HEAD")) {
            unlink(BASE_REFS);
            unlink(REVIEW_FROZEN);
        }
    }
    return tidy(&(Tidying){pending, staying, restored, kept}, "", error);
}

static bool take_back(int kept, const char *path, GError **error) {
    auto_fd from = open_folder(kept, path);
    auto_fd to = open_folder(review.upper, path);
    if (from < 0 || to < 0 || path_is_ref_storage(path) || layer_is_opaque(review.upper, path))
        return true;
    if ((layer_is_opaque(kept, path) && !unfold(kept, path)) ||
        fchmod(to, examine(kept, path).st_mode & ALLPERMS) < 0)
        return fail_errno(error, "cannot change the layer at %s", path);
    g_autoptr(GPtrArray) names = list_folder(kept, path);
    FOR_EACH (char, name, names) {
        g_autofree char *child = path_join(path, name);
        if (renameat2(from, name, to, name, RENAME_NOREPLACE) == 0)
            continue;
        if (errno != EEXIST)
            return fail_errno(error, "cannot change the layer at %s", child);
        if (!take_back(kept, child, error))
            return false;
    }
    return true;
}

bool layer_take_back(int kept, GError **error) {
    return take_back(kept, "", error);
}
