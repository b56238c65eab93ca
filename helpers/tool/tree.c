#include "helpers/tool/tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/text.h"

enum { ENTRIES_MAX = 1000, DEPTH_DEFAULT = 4, FOUND_BYTES_MAX = 30000 };

static const char *const unopened[] = {".git", "node_modules", ".venv", "__pycache__", NULL};

/* In this order, what is in a folder comes right after it. */
static int by_path(const void *a, const void *b) {
    const unsigned char *one = *(const unsigned char *const *)a;
    const unsigned char *other = *(const unsigned char *const *)b;
    for (; *one && *one == *other; one++)
        other++;
    return (*one == '/' ? 1 : *one) - (*other == '/' ? 1 : *other);
}

static bool is_folder(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static guint depth_of(const char *path) {
    guint depth = 0;
    for (; (path = strchr(path, '/')); path++)
        depth++;
    return depth;
}

/* Level by level, so that one large folder cannot crowd out the top. False if it left some out. */
static bool collect(GPtrArray *paths, guint depth) {
    for (guint next = 0; next < paths->len; next++) {
        const char *folder = paths->pdata[next];
        if (depth_of(folder) >= depth || !is_folder(folder) ||
            (next > 0 && g_strv_contains(unopened, strrchr(folder, '/') + 1)))
            continue;
        g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
        for (const char *name = NULL; entries && (name = g_dir_read_name(entries));) {
            if (paths->len > ENTRIES_MAX)
                return false;
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
        }
    }
    return true;
}

bool tool_list_files(const Request *request, GError **error) {
    g_autofree char *top = argument_path(request->arguments.path);
    if (chdir(top) < 0 || access(".", R_OK) < 0)
        return fail_on_path("list", top, error);
    guint depth = (guint)request->arguments.depth;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup("."));
    bool is_whole = collect(paths, depth ? depth : DEPTH_DEFAULT);
    g_ptr_array_remove_index(paths, 0);
    g_ptr_array_sort(paths, by_path);
    printf("%s/\n", top);
    FOR_EACH (char, path, paths) {
        g_autofree char *name = text_escape(strrchr(path, '/') + 1);
        printf("%*s%s%s%s\n", 2 * depth_of(path), "", name, is_folder(path) ? "/" : "",
               is_masked(path) ? " (hidden by the sandbox)" : "");
    }
    if (!is_whole)
        printf("[Cut at %d entries; list a folder for more.]\n", ENTRIES_MAX);
    return true;
}

static GStrv search_command(const Request *request, const char *path) {
    g_autofree char *here = g_get_current_dir();
    const char *below = path_below(path, here);
    const char *glob = request->arguments.glob;
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_addv(argv, (const char **)request->all.ripgrep);
    g_strv_builder_add_many(argv, "--no-config", "--line-number", "--with-filename", "--hidden",
                            "--glob=!.git", "--max-columns=400", "--max-columns-preview",
                            "--regexp", request->arguments.pattern, NULL);
    if (*glob)
        g_strv_builder_add_many(argv, "--glob", glob, NULL);
    g_strv_builder_add_many(argv, "--", !below ? path : *below ? below : NULL, NULL);
    return g_strv_builder_end(argv);
}

bool tool_search(const Request *request, GError **error) {
    g_autofree char *path = argument_path(request->arguments.path);
    if (access(path, F_OK) < 0)
        return fail_on_path("search", path, error);
    g_auto(GStrv) argv = search_command(request, path);
    auto_fd_pair ends[2] = {-1, -1};
    GPid pid = 0;
    if (pipe2(ends, O_CLOEXEC) < 0 ||
        !g_spawn_async_with_fds(NULL, argv, NULL,
                                G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDIN_FROM_DEV_NULL, NULL, NULL,
                                &pid, -1, ends[1], ends[1], NULL))
        return fail(error, ERROR_NOT_FOUND, "cannot run ripgrep") ||
               hint(error, "An administrator can install it on the host.");
    fd_clear(&ends[1]);
    static char found[FOUND_BYTES_MAX];
    size_t size = 0;
    for (ssize_t count = 0;
         size < sizeof found && (count = read(ends[0], found + size, sizeof found - size)) > 0;)
        size += count;
    bool is_cut = size == sizeof found;
    int status = 0;
    if (is_cut)
        kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    g_autofree char *text = text_from_bytes(found, size);
    if (WIFEXITED(status) && WEXITSTATUS(status) > 1 &&
        (strstr(text, "regex parse error") || WEXITSTATUS(status) > 2)) {
        g_set_error_literal(error, CORDON_ERROR, ERROR_FAILED, text);
        return false;
    }
    printf("%s%s", size ? text : "No matches.\n",
           is_cut ? "\n[Cut; narrow the pattern, the path or the glob.]\n" : "");
    return true;
}

/* False if something is left. */
static bool empty_folder(int folder, GString *kept) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", folder);
    chmod(path, 0700);
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    bool is_empty = entries != NULL;
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));) {
        if (unlinkat(folder, name, 0) == 0)
            continue;
        struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                               .resolve = RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS};
        auto_fd child = (int)syscall(SYS_openat2, folder, name, &how, sizeof how);
        if (child < 0)
            g_string_append_printf(kept, " %s", name);
        is_empty &=
            child >= 0 && empty_folder(child, kept) && unlinkat(folder, name, AT_REMOVEDIR) == 0;
    }
    return is_empty;
}

bool tool_wipe(const Request *request, GError **error) {
    auto_fd work = open(".", O_PATH | O_CLOEXEC);
    if (access(".", W_OK) < 0 && errno == EROFS)
        return fail_on_path("empty", "the work folder", error);
    g_autoptr(GString) kept = g_string_new(NULL);
    if (empty_folder(work, kept))
        puts("The work folder is empty.");
    else
        printf("The work folder is emptied, but for what is mounted in it:%s\n", kept->str);
    return true;
}
