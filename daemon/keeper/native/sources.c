/* A mount stays with its folder when the host moves that away, or makes another at its path. A
 * command would then write where the user no longer looks. */

#include <fcntl.h>
#include <sys/fsuid.h>

#include "common/base/error.h"
#include "daemon/keeper/keeper.h"

/* Of a struct stat for each of the plan's mounts; zero where there is nothing to compare. */
static struct stat *examine_sources(const Keeper *keeper, int mount_namespace) {
    const GPtrArray *mounts = keeper->plan->mounts;
    struct stat *found = g_new0(struct stat, mounts->len);
    visit_enter(mount_namespace);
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

bool sources_check(Keeper *keeper, GError **error) {
    if (keeper->scanner.view < 0)
        return true;
    visit_begin(keeper);
    /* The scanner's view has each mounted folder at its path on the host. */
    if (!keeper->scanner.sources)
        keeper->scanner.sources = examine_sources(keeper, keeper->scanner.view);
    g_autofree struct stat *present = examine_sources(keeper, keeper->host.mounts);
    visit_end(keeper);
    for (guint i = 0; i < keeper->plan->mounts->len; i++) {
        const struct stat *mounted = &keeper->scanner.sources[i];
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
