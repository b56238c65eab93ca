/* The programs that the scanner runs, and room for them to work in. */

#include <ftw.h>
#include <stdio.h>

#include "common/names.h"
#include "common/process.h"
#include "daemon/scanner/scanner.h"

GBytes *program_run(const char *const *argv, const char *input) {
    /* Nothing of the current folder, the home or the system configures git. */
    static const char *const environment[] = {"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1",
                                              "GIT_DIR=/nonexistent", NULL};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* A workspace can put a FIFO where a file is expected, or an object that unpacks without end.
     */
    g_strv_builder_add_many(builder, "/usr/bin/timeout", "--signal=KILL", "10", "prlimit",
                            "--data=536870912", NULL);
    g_strv_builder_addv(builder, (const char **)argv);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    return process_run((const char *const *)command, environment, input, strlen(input));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    enum { OPEN_FOLDERS = 16 };
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

char *scratch_folder(const char *name) {
    char *path = g_build_filename(STAND_INS_DIR, name, NULL);
    remove_tree(path);
    mkdir(path, 0700);
    return path;
}
