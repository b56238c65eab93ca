/* The namespace that each view starts from, with the file systems that the views share. */

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/plan/plan.h"
#include "daemon/keeper/native/view.h"

/* Apart from the scratch, which a workspace can fill. Only the scanner is shown the stand-ins. */
static bool add_covers_to_stage(int stage, GError **error) {
    auto_fd covers = tree_new(
        "tmpfs", (const char *[]){"mode", "0700", "size", "64m", "nr_inodes", "65536", NULL}, 0,
        error);
    if (covers >= 0 &&
        (mkdirat(stage, "covers", 0700) < 0 || mkdirat(covers, "cover-files", 0777) < 0 ||
         mkdirat(covers, "shim", 0777) < 0))
        return fail_errno(error, "cannot make a place for masks");
    return tree_attach_at(covers, stage, "covers", error);
}

/* One tmpfs backs /tmp, /dev/shm and the like, capped at half of the memory limit: files cannot be
 * killed, so they must never be all that is left. An inode costs about a kilobyte. */
static GStrv scratch_options(guint64 memory) {
    g_autofree char *text = g_strdup_printf(
        "size %" G_GUINT64_FORMAT " nr_inodes %" G_GUINT64_FORMAT, memory / 2, memory / 16384);
    return g_strsplit(text, " ", -1);
}

bool view_resize_scratch(guint64 memory, GError **error) {
    g_auto(GStrv) options = scratch_options(memory);
    auto_fd scratch = fspick(AT_FDCWD, "/tmp", FSPICK_CLOEXEC | FSPICK_SYMLINK_NOFOLLOW);
    return tree_configure(scratch, (const char *const *)options, FSCONFIG_CMD_RECONFIGURE) ||
           fail_errno(error, "cannot fit /tmp into half of the new limits.memory") ||
           hint(error, "Delete files there, or restart the workspace first.");
}

bool view_make_stage(const Plan *plan, GError **error) {
    g_auto(GStrv) options = scratch_options(plan->limits.memory);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(error, "cannot make a mount namespace");
    auto_fd scratch = tree_new("tmpfs", (const char *const *)options, 0, error);
    return tree_attach_at(scratch, AT_FDCWD, STAGE, error) && add_covers_to_stage(scratch, error) &&
           (mkdirat(scratch, "root", 0755) == 0 || fail_errno(error, "cannot make a new root"));
}
