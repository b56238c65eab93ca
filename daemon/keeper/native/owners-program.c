#include "daemon/keeper/native/owners-program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/host-paths.h"
#include "common/confine/launch.h"
#include "common/confine/privilege.h"

/* Commands and the service go first, unless this is larger by half of the workspace's limit. */
enum { OOM_SCORE_OWNERS_PROGRAM = -500 };

void owners_program_drop_oom_immunity(void) {
    if (!engine_is_users())
        launch_set_oom_score(OOM_SCORE_OWNERS_PROGRAM);
}

void owners_program_exec(const Account *owner, const char *installed, const char *argument,
                         const int *fds, int count, unsigned seconds) {
    owners_program_drop_oom_immunity();
    int *moved = g_new(int, count);
    bool is_ready = true;
    for (int i = 0; i < count; i++)
        moved[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, count);
    for (int i = 0; i < count; i++)
        is_ready = is_ready && dup2(moved[i], i) == i;
    umask(022);
    alarm(seconds);
    if (is_ready && close_range(count, ~0U, 0) == 0 && privilege_drop(owner, NULL))
        execve(own_path(installed),
               (char *[]){g_path_get_basename(installed), (char *)argument, NULL},
               (char *[]){"PATH=/usr/bin:/bin", "G_SLICE=always-malloc", NULL});
    _exit(EXIT_FAILURE);
}
