/* Brief visits of the keeper to a running workspace's views, with the owner's ids. */

#include <sched.h>
#include <sys/mount.h>

#include "common/confine/privilege.h"
#include "daemon/keeper/keeper.h"

void visit_begin(const Keeper *keeper) {
    privilege_act_as(keeper->plan->owner);
}

void visit_enter(int mount_namespace) {
    if (setns(mount_namespace, CLONE_NEWNS) < 0)
        g_error("cannot switch mount namespace");
}

void visit_end(const Keeper *keeper) {
    visit_enter(keeper->host.mounts);
    privilege_return();
}

/* By descriptor, through the host's /proc: the workspace could put a link in a path. */
bool visit_detach(const Keeper *keeper, int point) {
    g_autofree char *path = g_strdup_printf("self/fd/%d", point);
    return fchdir(keeper->host.proc) == 0 && umount2(path, MNT_DETACH) == 0;
}
