/* Mounts what the scanner asks for over the user's files, wherever a view shows them. The scanner's
 * list is untrusted: it can only take access away, or put its own stand-ins in a mounted folder. */

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include "common/error.h"
#include "common/file.h"
#include "common/path.h"
#include "daemon/keeper/keeper.h"
#include "daemon/keeper/view.h"

typedef struct {
    const char *path;
    CoverKind kind;
    guint32 stand_in;
} Cover;

/* One view's COVERS_DIR. */
typedef struct {
    int folder;
    int stand_ins;
    dev_t device;
} Store;

/* If it has moved or changed its type, the scanner hears of that too. */
static bool is_gone(void) {
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

static int clone_read_only(int target, GError **error) {
    /* What is mounted below it keeps its own mode. */
    auto_fd tree = tree_clone(target, TREE_SUBMOUNTS, error);
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    if (tree >= 0 && mount_setattr(tree, "", AT_EMPTY_PATH, &read_only, sizeof read_only) < 0) {
        error_set_errno(error, "cannot make it read-only");
        return -1;
    }
    return g_steal_fd(&tree);
}

static bool put_on(const Store *store, int target, Cover cover, GError **error) {
    struct stat status;
    struct statvfs mount;
    if (fstat(target, &status) < 0 || fstatvfs(target, &mount) < 0)
        return fail_errno(error, "cannot examine it");
    if (status.st_dev == store->device ||
        (cover.kind == COVER_PROTECT && (mount.f_flag & ST_RDONLY)))
        return true;
    if (cover.kind == COVER_PIN)
        return !S_ISDIR(status.st_mode) || view_pin(store->folder, target, error);
    auto_fd tree = -1;
    if (cover.kind == COVER_PROTECT) {
        tree = clone_read_only(target, error);
    } else {
        g_autofree char *name = g_strdup_printf("%u", cover.stand_in);
        auto_fd stand_in = file_open_without_links(store->stand_ins, name, O_PATH | O_NOFOLLOW);
        struct stat own;
        if (stand_in < 0 || fstat(stand_in, &own) < 0) {
            /* Not ENOENT, which would pass for a target that has gone. */
            errno = EINVAL;
            return fail(error, ERROR_FAILED, "its stand-in is missing");
        }
        if (S_ISDIR(own.st_mode) != S_ISDIR(status.st_mode))
            return true;
        tree = tree_clone(stand_in, cover.kind == COVER_PRIVATE ? 0 : TREE_READ_ONLY, error);
    }
    return tree >= 0 && tree_attach(tree, target, error);
}

static bool put_at(const Store *store, const char *destination, Cover cover, GError **error) {
    g_autoptr(GError) failure = NULL;
    auto_fd target = file_open_without_links(AT_FDCWD, destination, O_PATH | O_NOFOLLOW);
    if (target < 0)
        return is_gone() || fail_errno(error, "cannot open it");
    if (put_on(store, target, cover, &failure) || errno == ENOENT)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool put_in_mount(Keeper *keeper, const Store *store, View view, PlanMount *mount,
                         Cover cover, GError **error) {
    /* There a protected file can be written, and is then applied only by name. */
    if (cover.kind == COVER_PROTECT && plan_reviews(keeper->plan, mount))
        return true;
    if (path_is_within(mount->source, cover.path)) {
        /* Naming a hidden file shows it, but naming a protected one does not lift that. */
        if (cover.kind == COVER_HIDE || cover.kind == COVER_PIN)
            return true;
        mount->read_only = true;
        return put_at(store, mount->destination, (Cover){.kind = COVER_PROTECT}, error);
    }
    g_autofree char *destination = path_rebase(cover.path, mount->source, mount->destination);
    if (!destination)
        return true;
    if (plan_mount_showing(keeper->plan, view, destination) == mount &&
        !put_at(store, destination, cover, error))
        return false;
    for (*strrchr(destination, '/') = '\0';
         !mount->read_only && !g_str_equal(destination, mount->destination);
         *strrchr(destination, '/') = '\0')
        if (!put_at(store, destination, (Cover){.kind = COVER_PIN}, error))
            return false;
    return true;
}

static bool put_in_view(Keeper *keeper, View view, GVariant *list, GError **error) {
    visit_enter(keeper->sandbox[view]);
    struct stat status;
    setfsuid(0);
    auto_fd folder = open_without_links(AT_FDCWD, COVERS_DIR);
    auto_fd stand_ins = open_without_links(folder, "stand-ins");
    setfsuid(keeper->plan->owner->uid);
    if (stand_ins < 0 || fstat(stand_ins, &status) < 0)
        return fail_errno(error, "cannot open " COVERS_DIR);
    Store store = {folder, stand_ins, status.st_dev};
    FOR_EACH_CHILD (entry, list) {
        Cover cover;
        g_variant_get(entry, "(^&ayuu)", &cover.path, &cover.kind, &cover.stand_in);
        if (cover.kind >= COVER_KIND_COUNT || strlen(cover.path) >= PATH_MAX ||
            !path_is_normal(cover.path))
            return fail(error, ERROR_FAILED, "the scanner's list is not sound");
        FOR_EACH (PlanMount, mount, keeper->plan->mounts)
            if (mount->kind == MOUNT_HOST && mount->in_view[view] &&
                !put_in_mount(keeper, &store, view, mount, cover, error))
                return context(error, "cannot %s %s", cover.kind == COVER_HIDE ? "hide" : "protect",
                               cover.path);
    }
    return true;
}

/* A layer remembers that a name was missing, and would not find a file that the host has made
 * since. Any reconfiguration makes it forget. */
static bool refresh_layer(const Keeper *keeper, GError **error) {
    visit_enter(keeper->sandbox[VIEW_OWNER]);
    auto_fd project = open_without_links(AT_FDCWD, keeper->plan->workdir);
    auto_fd layer = fspick(project, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    return tree_configure(layer, NULL, FSCONFIG_CMD_RECONFIGURE) ||
           fail_errno(error, "cannot refresh the layer over the project");
}

bool covers_apply(Keeper *keeper, GVariant *list, GError **error) {
    if (!list || g_variant_n_children(list) > COVERS_MAX)
        return fail(error, ERROR_FAILED, "the scanner's list is not sound");
    visit_begin(keeper);
    bool applied = (!keeper->plan->review || refresh_layer(keeper, error)) &&
                   put_in_view(keeper, VIEW_OWNER, list, error) &&
                   put_in_view(keeper, VIEW_AGENT, list, error);
    visit_end(keeper);
    return applied;
}
