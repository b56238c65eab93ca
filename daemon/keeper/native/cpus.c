#include "daemon/keeper/native/cpus.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/names.h"
#include "common/confine/cpu-share.h"

/* With this many workspaces on each CPU, one place is as good as another. */
enum { CROWD = 4 };

/* Each keeper locks one byte of runtime_dir() for each of its CPUs, in the first gap that fits. The
 * kernel ends a lock with its keeper, so there is no table to keep. Two keepers may find the same
 * gap at once, and then they only share CPUs. */
void cpus_claim(Keeper *keeper) {
    static int claim = -1;
    fd_clear(&claim);
    claim = open(runtime_dir(), O_DIRECTORY | O_CLOEXEC);
    struct flock wanted = {.l_type = F_RDLCK, .l_len = cpu_share_size(keeper->plan->limits.cpus)};
    for (long end = CROWD * sysconf(_SC_NPROCESSORS_ONLN); wanted.l_start < end;) {
        struct flock taken = wanted;
        taken.l_type = F_WRLCK;
        if (fcntl(claim, F_OFD_GETLK, &taken) < 0 || taken.l_type == F_UNLCK || taken.l_len == 0) {
            fcntl(claim, F_OFD_SETLK, &wanted);
            keeper->first_cpu = (unsigned)wanted.l_start;
            return;
        }
        wanted.l_start = taken.l_start + taken.l_len;
    }
    keeper->first_cpu = g_str_hash(keeper->id);
}

char *cpus_list(const Keeper *keeper) {
    cpu_set_t share;
    if (!cpu_share_choose(keeper->plan->limits.cpus, keeper->first_cpu, &share))
        return NULL;
    GString *list = g_string_new(NULL);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &share))
            continue;
        g_string_append_printf(list, "%s%u", list->len > 0 ? "," : "", cpu);
        if (!CPU_ISSET(cpu + 1, &share))
            continue;
        while (CPU_ISSET(cpu + 1, &share))
            cpu++;
        g_string_append_printf(list, "-%u", cpu);
    }
    return g_string_free(g_string_append_c(list, '\n'), false);
}

/* Moves the threads of the cgroups that match, as far as the caller may. */
static void move_threads(const char *slice, const char *unit, const char *below,
                         const cpu_set_t *share) {
    g_autofree char *pattern = g_build_filename(slice, unit, below, "cgroup.threads", NULL);
    glob_t lists = {0};
    glob(pattern, GLOB_NOESCAPE, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        g_autofree char *text = NULL;
        g_auto(GStrv) threads = g_strsplit(
            g_file_get_contents(lists.gl_pathv[i], &text, NULL, NULL) ? text : "", "\n", -1);
        for (char **line = threads; *line; line++) {
            pid_t thread = (pid_t)g_ascii_strtoll(*line, NULL, 10);
            if (thread > 0)
                sched_setaffinity(thread, sizeof *share, share);
        }
    }
    globfree(&lists);
}

bool cpus_change(Keeper *keeper, const char *slice, GError **error) {
    cpu_set_t share;
    cpus_claim(keeper);
    g_autofree char *list = cpus_list(keeper);
    if (!list || !cpu_share_choose(keeper->plan->limits.cpus, keeper->first_cpu, &share))
        return true;
    g_autofree char *own = unit_keeper(keeper->id);
    g_autofree char *service = unit_service(keeper->id);
    keeper_act_as_owner(keeper);
    move_threads(slice, own, "commands/*", &share);
    move_threads(slice, service, ".", &share);
    keeper_return_to_host(keeper);

    auto_fd online = openat(keeper->covers[VIEW_OWNER], ONLINE_CPUS_COVER, O_WRONLY | O_CLOEXEC);
    return (online >= 0 && file_write_all(online, list, strlen(list)) &&
            ftruncate(online, (off_t)strlen(list)) == 0) ||
           fail_errno(error, "cannot list the workspace's CPUs");
}
