/* A mount of one file or socket goes stale when the host replaces that, so it is attached again:
 * before each command, and for a socket as soon as it appears. */

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mount.h>

#include "common/confine/tree.h"
#include "daemon/keeper/keeper.h"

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
    visit_enter(keeper->host.mounts);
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
    visit_enter(keeper->sandbox[view]);
    for (;;) {
        struct statx shown;
        auto_fd point = open_point(mount, &shown);
        if (point < 0)
            return;
        bool is_mounted = shown.stx_attributes & STATX_ATTR_MOUNT_ROOT;
        FileIdentity old = identity_of(&shown);
        FileIdentity new = identity_of(&source);
        if (is_mounted && old.device == new.device &&old.inode == new.inode)
            return;
        if (!is_mounted || !visit_detach(keeper, point)) {
            tree_attach(tree, point, error);
            return;
        }
    }
}

/* A server may remove its folder too, so each one on the way is watched. */
static void watch_way_to(const Keeper *keeper, const char *socket) {
    g_autofree char *folder = g_strdup(socket);
    visit_enter(keeper->host.mounts);
    for (*strrchr(folder, '/') = '\0'; *folder; *strrchr(folder, '/') = '\0')
        inotify_add_watch(keeper->singles.watches, folder,
                          IN_CREATE | IN_MOVED_TO | IN_ATTRIB | IN_ONLYDIR);
}

static void refresh(Keeper *keeper, bool warn) {
    if (keeper->singles.mounts->len == 0)
        return;
    visit_begin(keeper);
    FOR_EACH (PlanMount, mount, keeper->singles.mounts) {
        g_autoptr(GError) error = NULL;
        if (mount->kind == MOUNT_SOCKET)
            watch_way_to(keeper, mount->source);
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
    visit_end(keeper);
}

void singles_refresh(Keeper *keeper) {
    refresh(keeper, false);
}

static int on_change(sd_event_source *source, int fd, uint32_t events, void *keeper) {
    char discarded[16384];
    if (read(fd, discarded, sizeof discarded) > 0)
        singles_refresh(keeper);
    return 0;
}

bool singles_watch(Keeper *keeper, GError **error) {
    Singles *singles = &keeper->singles;
    bool has_socket = false;
    visit_begin(keeper);
    visit_enter(keeper->sandbox[VIEW_OWNER]);
    FOR_EACH (PlanMount, mount, keeper->plan->mounts) {
        struct statx status;
        has_socket |= mount->kind == MOUNT_SOCKET;
        if (mount->kind == MOUNT_SOCKET ||
            (mount->kind == MOUNT_HOST && examine(AT_FDCWD, mount->destination, &status) &&
             S_ISREG(status.stx_mode)))
            g_ptr_array_add(singles->mounts, mount);
    }
    visit_end(keeper);
    if (has_socket && !(watchers_open(&singles->watches, NULL, error) &&
                        watchers_listen(keeper, singles->watches, on_change, error)))
        return false;
    refresh(keeper, true);
    return true;
}
