/* User namespaces, which here only ever map ids. */

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/error.h"
#include "daemon/keeper/keeper.h"
#include "daemon/support/kernel-file.h"
#include "daemon/support/tree.h"

/* Root becomes `id`, which itself is left out; all others stay. */
static bool write_map(int process, const char *file, guint32 id) {
    if (id == 0)
        return kernel_file_write(process, file, "0 0 %u", G_MAXUINT32);
    return kernel_file_write(process, file, "0 %u 1\n1 1 %u\n%u %u %u", id, id - 1, id + 1, id + 1,
                             G_MAXUINT32 - id - 1);
}

bool user_namespace_make(const Account *account, int *namespace, GError **error) {
    pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (holder == 0)
        for (;;)
            pause();
    g_autofree char *path = g_strdup_printf("/proc/%d", holder);
    auto_fd process = holder < 0 ? -1 : open(path, O_DIRECTORY | O_CLOEXEC);
    bool made = process >= 0 && write_map(process, "uid_map", account ? account->uid : 0) &&
                write_map(process, "gid_map", account ? account->gid : 0) &&
                (*namespace = openat(process, "ns/user", O_RDONLY | O_CLOEXEC)) >= 0;
    if (!made) {
        error_set_errno(error, "cannot make a user namespace");
        error_add_hint(error,
                       "Root must be able to make one: see the sysctl user.max_user_namespaces.");
    }
    if (holder > 0) {
        kill(holder, SIGKILL);
        waitpid(holder, NULL, 0);
    }
    return made;
}

bool id_map_try(const Keeper *keeper, const char *folder, GError **error) {
    /* Any mapping will do, since the copy is never attached. */
    visit_begin(keeper);
    if (keeper->id_map >= 0)
        setfsuid(0);
    auto_fd tree = tree_from_host(folder, TREE_READ_ONLY, -1, error);
    visit_end(keeper);
    return (tree >= 0 && tree_map_ids(tree, keeper->sandbox[SANDBOX_AGENT_USER], error)) ||
           context(error, "%s", folder);
}
