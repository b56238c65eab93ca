#include "daemon/keeper/drivers/drivers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/base/file.h"

void probe_lacks(Probe *probe, Abilities abilities, const char *reason) {
    g_auto(GStrv) names = abilities_name(probe->abilities & abilities);
    g_autofree char *text = g_utf8_make_valid(reason, -1);
    for (char **name = names; *name; name++)
        g_variant_builder_add(probe->reasons, "{ss}", *name, text);
    probe->abilities &= ~abilities;
}

char *cgroup_with_limits(const Plan *plan, pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid);
    g_autofree char *text = kernel_file_read(AT_FDCWD, path);
    const char *line = text && plan_can(plan, ABILITY_LIMITS) ? strstr(text, "0::/") : NULL;
    return line ? g_strconcat("/sys/fs/cgroup", line + strlen("0::"), NULL) : NULL;
}

int child_leave_behind(const char *name, void (*serve)(const void *data), const void *data) {
    auto_fd_pair ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (pid != 0)
        return pid > 0 ? g_steal_fd(&ends[0]) : -1;
    prctl(PR_SET_NAME, name);
    if (dup2(ends[1], STDIN_FILENO) < 0 || close_range(STDERR_FILENO + 1, ~0U, 0) < 0)
        _exit(EXIT_FAILURE);
    serve(data);
    _exit(EXIT_SUCCESS);
}
