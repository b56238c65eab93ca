#include "daemon/keeper/native/sources.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/inotify.h>
#include <sys/mount.h>

#include "common/base/error.h"
#include "common/confine/tree.h"
#include "common/wire/scan-protocol.h"
#include "daemon/keeper/native/watchers.h"

struct Sources {
    const Keeper *keeper;
    GPtrArray *files; /* of PlanMount: the single files and the sockets */
    int watches;
    struct stat *folders; /* as they were mounted; NULL until the first check */
};

Sources *sources_new(const Keeper *keeper) {
    Sources *sources = g_new(Sources, 1);
    *sources = (Sources){keeper, g_ptr_array_new(), -1};
    return sources;
}

static bool examine(int folder, const char *path, struct statx *status) {
    return statx(folder, path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW,
                 STATX_TYPE | STATX_MODE | STATX_INO, status) == 0;
}

static int open_point(const PlanMount *mount, struct statx *status) {
    auto_fd point = open_without_links(AT_FDCWD, mount->destination);
    return point >= 0 && examine(point, "", status) && !S_ISDIR(status->stx_mode)
               ? g_steal_fd(&point)
               : -1;
}

static void refresh_in_view(const Keeper *keeper, const PlanMount *mount, View view,
                            GError **error) {
    bool is_socket = mount->kind == MOUNT_SOCKET;
    keeper_enter_view(keeper->host.mounts);
    auto_fd tree = tree_from_host(
        mount->source, (is_socket ? TREE_SOCKET : 0) | (mount->read_only ? TREE_READ_ONLY : 0),
        is_socket ? -1 : keeper->maps.root, error);
    if (tree >= 0 && !is_socket && !view_keep_from_sudo(&keeper->maps, mount, tree, error))
        return;
    struct statx source;
    if (tree < 0 || !examine(tree, "", &source) || S_ISDIR(source.stx_mode))
        return;
    /* The scanner does not see this file, to protect it. */
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    if (keeper->maps.root >= 0 && (source.stx_mode & (S_ISUID | S_ISGID)) &&
        mount_setattr(tree, "", AT_EMPTY_PATH, &read_only, sizeof read_only) < 0)
        return;
    keeper_enter_view(keeper->sandbox[view]);
    for (;;) {
        struct statx shown;
        auto_fd point = open_point(mount, &shown);
        if (point < 0)
            return;
        bool is_mounted = shown.stx_attributes & STATX_ATTR_MOUNT_ROOT;
        if (is_mounted && identity_of(&shown).device == identity_of(&source).device &&
            shown.stx_ino == source.stx_ino)
            return;
        if (!is_mounted || !keeper_unmount(keeper, point)) {
            tree_attach(tree, point, error);
            return;
        }
    }
}

/* A server may remove its folder too, so each one on the way is watched. */
static void watch_way_to(const Sources *sources, const char *socket) {
    const Keeper *keeper = sources->keeper;
    g_autofree char *folder = g_strdup(socket);
    keeper_enter_view(keeper->host.mounts);
    for (*strrchr(folder, '/') = '\0'; *folder; *strrchr(folder, '/') = '\0')
        inotify_add_watch(sources->watches, folder,
                          IN_CREATE | IN_MOVED_TO | IN_ATTRIB | IN_ONLYDIR);
}

static void refresh(Sources *sources, bool warn) {
    const Keeper *keeper = sources->keeper;
    if (sources->files->len == 0)
        return;
    keeper_act_as_owner(keeper);
    FOR_EACH (PlanMount, mount, sources->files) {
        g_autoptr(GError) error = NULL;
        if (mount->kind == MOUNT_SOCKET)
            watch_way_to(sources, mount->source);
        for (View view = 0; view < VIEW_COUNT && !error; view++)
            if (mount->in_view[view])
                refresh_in_view(keeper, mount, view, &error);
        if (warn && error && g_str_equal(mount->source, mount->destination))
            g_ptr_array_add(
                keeper->warnings,
                g_strdup_printf(
                    "the socket %s was not open at the start (%.*s); it opens once it can",
                    mount->source, (int)strcspn(error->message, "\n"), error->message));
    }
    keeper_return_to_host(keeper);
}

void sources_refresh_files(Sources *sources) {
    refresh(sources, false);
}

static int on_change(sd_event_source *source, int fd, uint32_t events, void *sources) {
    char discarded[16384];
    if (read(fd, discarded, sizeof discarded) > 0)
        sources_refresh_files(sources);
    return 0;
}

bool sources_watch(Sources *sources, GError **error) {
    const Keeper *keeper = sources->keeper;
    bool has_socket = false;
    keeper_act_as_owner(keeper);
    keeper_enter_view(keeper->sandbox[VIEW_OWNER]);
    FOR_EACH (PlanMount, mount, keeper->plan->mounts) {
        struct statx status;
        has_socket |= mount->kind == MOUNT_SOCKET;
        if (mount->kind == MOUNT_SOCKET ||
            (mount->kind == MOUNT_HOST && examine(AT_FDCWD, mount->destination, &status) &&
             S_ISREG(status.stx_mode)))
            g_ptr_array_add(sources->files, mount);
    }
    keeper_return_to_host(keeper);
    if (has_socket && !(watchers_open(&sources->watches, NULL, error) &&
                        watchers_listen(keeper->loop, sources->watches, on_change, sources, error)))
        return false;
    refresh(sources, true);
    return true;
}

/* Of a struct stat for each of the plan's mounts; zero where there is nothing to compare. */
static struct stat *examine_sources(const Keeper *keeper, int mount_namespace) {
    const GPtrArray *mounts = keeper->plan->mounts;
    struct stat *found = g_new0(struct stat, mounts->len);
    keeper_enter_view(mount_namespace);
    /* Root's own projects are opened as root. */
    uid_t own =
        setfsuid(keeper->maps.root >= 0 && mount_namespace == keeper->host.mounts ? 0 : (uid_t)-1);
    for (guint i = 0; i < mounts->len; i++) {
        const PlanMount *mount = mounts->pdata[i];
        if (mount->kind == MOUNT_HOST)
            fstatat(AT_FDCWD, mount->source, &found[i], 0);
    }
    setfsuid(own);
    return found;
}

bool sources_check_folders(Sources *sources, GError **error) {
    const Keeper *keeper = sources->keeper;
    if (keeper->scanner_view < 0)
        return true;
    keeper_act_as_owner(keeper);
    /* The scanner's view has each mounted folder at its path on the host. */
    if (!sources->folders)
        sources->folders = examine_sources(keeper, keeper->scanner_view);
    g_autofree struct stat *present = examine_sources(keeper, keeper->host.mounts);
    keeper_return_to_host(keeper);
    for (guint i = 0; i < keeper->plan->mounts->len; i++) {
        const struct stat *mounted = &sources->folders[i];
        const char *source = ((const PlanMount *)keeper->plan->mounts->pdata[i])->source;
        if (S_ISDIR(mounted->st_mode) &&
            (mounted->st_dev != present[i].st_dev || mounted->st_ino != present[i].st_ino))
            return fail(
                error, ERROR_REFUSED,
                "%s has been moved, deleted or replaced since the workspace started; %s %s", source,
                present[i].st_mode
                    ? "to work in the present one, run cordon restart"
                    : "put it back, or make the workspace again with --force and the new path:",
                keeper->plan->name);
    }
    return true;
}
