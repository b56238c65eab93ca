/* git mv gives up where mv would copy: across a mount, and on a folder under review. */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers/gitshim/shim.h"

/* Through the shim's own calls, which can remove a held file. */
static bool remove_tree(const char *path) {
    struct stat status;
    if (!examine(AT_FDCWD, path, &status) || !S_ISDIR(status.st_mode))
        return unlink(path) == 0;
    DIR *folder = opendir(path);
    bool is_empty = folder != NULL;
    for (const struct dirent *entry = NULL; is_empty && (entry = readdir(folder));) {
        char child[PATH_MAX];
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            is_empty =
                snprintf(child, sizeof child, "%s/%s", path, entry->d_name) < (int)sizeof child &&
                remove_tree(child);
    }
    if (folder)
        closedir(folder);
    return is_empty && rmdir(path) == 0;
}

bool move_by_copying(const char *from, const char *to) {
    struct stat old;
    bool was_there = examine(AT_FDCWD, to, &old);
    char *argv[] = {"cp", "-aT", "--", (char *)from, (char *)to, NULL};
    pid_t copier = 0;
    int status = -1;
    if (posix_spawnp(&copier, argv[0], NULL, NULL, argv, environ) == 0)
        TEMP_FAILURE_RETRY(waitpid(copier, &status, 0));
    if (status == 0)
        return remove_tree(from);
    if (!was_there)
        remove_tree(to);
    errno = EIO;
    return false;
}
