/* Stands in the place of git inside a workspace, and runs the real one with the shim loaded. A
 * preload for every program would slow each start, and stop those built with a sanitizer. */

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/wire/shim-protocol.h"

enum { EXIT_NOT_FOUND = 127 };

static void prepend(const char *variable, const char *item) {
    const char *old = getenv(variable);
    char *joined = NULL;
    if (!old || !*old)
        setenv(variable, item, true);
    else if (!strstr(old, item) && asprintf(&joined, "%s:%s", item, old) >= 0)
        setenv(variable, joined, true);
    free(joined);
}

static bool is_same_file(const char *path, const struct stat *own) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == own->st_dev && status.st_ino == own->st_ino;
}

static void run_next_on_path(char **argv) {
    struct stat own = {0};
    stat("/proc/self/exe", &own);
    const char *variable = getenv("PATH");
    char *folders = strdup(variable ? variable : "/usr/bin");
    for (char *rest = folders, *folder = NULL; (folder = strsep(&rest, ":"));) {
        char path[PATH_MAX];
        if (strcmp(folder, SHIM_PATH_DIR) != 0 &&
            snprintf(path, sizeof path, "%s/git", *folder ? folder : ".") < (int)sizeof path)
            execv(is_same_file(path, &own) ? SHIM_REAL_GIT : path, argv);
    }
    free(folders);
}

int main(int argc, char **argv) {
    char self[PATH_MAX] = "";
    if (access(SHIM_LIBRARY, R_OK) == 0) {
        prepend("LD_PRELOAD", SHIM_LIBRARY);
        /* Hooks and bisect run inherit the preload, which a sanitized program would refuse. */
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    }
    if (readlink("/proc/self/exe", self, sizeof self - 1) > 0 && strstr(self, SHIM_LAUNCHER))
        run_next_on_path(argv);
    execv(SHIM_REAL_GIT, argv);
    perror("cordon: cannot run git");
    return EXIT_NOT_FOUND;
}
