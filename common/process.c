#include "common/process.h"

#include <sys/wait.h>

#include "common/file.h"

GBytes *process_run(const char *const *argv, const char *const *environment, const void *input,
                    size_t size) {
    auto_fd from = file_in_memory(input, size);
    auto_fd to = file_in_memory("", 0);
    GPid pid = 0;
    int status = -1;
    if (from < 0 || to < 0 ||
        !g_spawn_async_with_fds(NULL, (char **)argv, (char **)environment,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL |
                                    G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                                NULL, NULL, &pid, from, to, -1, NULL) ||
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status != 0)
        return NULL;
    g_autoptr(GMappedFile) output = g_mapped_file_new_from_fd(to, false, NULL);
    return output ? g_mapped_file_get_bytes(output) : NULL;
}
