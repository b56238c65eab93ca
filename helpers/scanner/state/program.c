/* The programs that the scanner runs, and room for them to work in. */

#include "helpers/scanner/state/program.h"

#include <dirent.h>
#include <fcntl.h>

#include "common/base/inside.h"
#include "common/base/process.h"

/* Nothing of the current folder, the home or the system configures git. */
static const char *const environment[] = {"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1",
                                          "GIT_DIR=/nonexistent", "GIT_NO_REPLACE_OBJECTS=1", NULL};

/* A workspace can put a FIFO where a file is expected, or an object that unpacks without end. */
static GStrv within_limits(const char *const *argv) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "/usr/bin/timeout", "--signal=KILL", "10", "prlimit",
                            "--data=536870912", NULL);
    g_strv_builder_addv(builder, (const char **)argv);
    return g_strv_builder_end(builder);
}

GBytes *program_run(const char *const *argv, const char *input) {
    g_auto(GStrv) command = within_limits(argv);
    return process_run((const char *const *)command, environment, input, strlen(input));
}

GPid program_start(const char *const *argv, int *input, int *output) {
    g_auto(GStrv) command = within_limits(argv);
    GPid pid = 0;
    g_spawn_async_with_pipes(NULL, command, (char **)environment,
                             G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL |
                                 G_SPAWN_CLOEXEC_PIPES,
                             NULL, NULL, &pid, input, output, NULL, NULL);
    return pid;
}

char *name_for_path(const char *prefix, const char *path) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    return g_strdup_printf("%s%.32s", prefix, digest);
}

/* By descriptor: a workspace may be writing there, and could swap a folder for a link. */
static void remove_entry(int folder, const char *name, unsigned levels_left) {
    if (unlinkat(folder, name, 0) == 0 || errno != EISDIR)
        return;
    int fd = levels_left > 0 ? openat(folder, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry = NULL; entries && (entry = readdir(entries));)
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            remove_entry(fd, entry->d_name, levels_left - 1);
    if (entries)
        closedir(entries);
    unlinkat(folder, name, AT_REMOVEDIR);
}

void remove_tree(const char *path) {
    enum { LEVELS_MAX = 256 };
    remove_entry(AT_FDCWD, path, LEVELS_MAX);
}

char *scratch_folder(const char *name) {
    char *path = g_build_filename(COVER_FILES_DIR, name, NULL);
    remove_tree(path);
    mkdir(path, 0700);
    return path;
}
