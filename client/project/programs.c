#include "client/project/programs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/path.h"

enum { HOPS_MAX = 8 };

Programs programs_new(Openings *openings, const char *const *wanted) {
    return (Programs){openings, wanted,
                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                      g_ptr_array_new_with_free_func(g_free)};
}

void programs_clear(Programs *programs) {
    g_clear_pointer(&programs->interpreters, g_hash_table_unref);
    g_clear_pointer(&programs->seen, g_hash_table_unref);
    g_clear_pointer(&programs->distrusted, g_ptr_array_unref);
}

bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           ((status.st_mode & 0111) == 0111 || access(path, X_OK) == 0);
}

static bool is_new(Programs *programs, const char *path) {
    return g_hash_table_add(programs->seen, g_strdup(path));
}

static bool provides(const CarryRow *row, const char *name) {
    return g_strv_contains((const char *const *)row->provides, name);
}

void programs_open_python(Programs *programs, const char *folder) {
    g_autofree char *path = g_build_filename(folder, "python", NULL);
    for (int hop = 0; hop < HOPS_MAX && path_is_within(path, folder); hop++) {
        g_autofree char *target = g_file_read_link(path, NULL);
        if (!target)
            return;
        g_free(path);
        path = path_expand(target, "/", folder);
    }
    g_autofree char *written = g_path_get_dirname(path);
    g_autofree char *real = path_resolve(written);
    const CarryRow *row = toolchain_is_in_system(real)
                              ? NULL
                              : carry_row_for_folder(programs->openings->query->table, real);
    if (row && carry_choice_has(programs->wanted, row) && provides(row, "python")) {
        g_autofree char *top = g_path_get_dirname(real);
        openings_add_installation(programs->openings, (Installation){row, real, NULL, top});
        openings_add_installation(programs->openings, (Installation){row, real, written, top});
    }
}

/* A folder that merely holds programs does not open for one of them. */
static void open_installation(Programs *programs, const char *folder, const char *alias) {
    const CarryRow *row = carry_row_for_folder(programs->openings->query->table, folder);
    if (row && !row->is_loose &&
        (carry_choice_has(programs->wanted, row) || provides(row, ANY_PROGRAMS)))
        openings_add_installation(programs->openings, (Installation){row, folder, alias});
}

static void follow(Programs *programs, const char *path);
static void open_and_follow(Programs *programs, const char *path);

/* Gives its path in a canonical folder; it may still be a link. */
static char *open_file(Programs *programs, const char *written) {
    Openings *openings = programs->openings;
    g_autofree char *alias = g_path_get_dirname(written);
    const char *folder = links_resolve(openings->links, alias);
    if (!folder)
        return NULL;
    char *path = g_build_filename(folder, strrchr(written, '/') + 1, NULL);
    bool is_first = !toolchain_is_in_system(folder) && is_new(programs, folder);
    if (is_first && !openings_show(openings, path))
        open_installation(programs, folder, NULL);
    openings_add(openings, path);
    if (!g_str_equal(path, written) && !openings_show(openings, written)) {
        open_installation(programs, folder, alias);
        openings_add(openings, written);
    }
    /* A virtualenv's scripts may start its Python through sh. */
    g_autofree char *python = is_first ? g_build_filename(folder, "python", NULL) : NULL;
    if (is_first && links_writable_around(openings->links, folder))
        programs_open_python(programs, folder);
    else if (is_first && openings_show(openings, python) && is_program(python))
        follow(programs, python);
    return path;
}

static char *read_interpreter(const char *script) {
    char line[256] = "";
    auto_fd file = open(script, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 || read(file, line, sizeof line - 1) < 0 || !g_str_has_prefix(line, "#!"))
        return NULL;
    const char *start = line + 2 + strspn(line + 2, " \t");
    g_autofree char *path = g_strndup(start, strcspn(start, " \t\n"));
    return *path == '/' ? path_expand(path, "/", "/") : NULL;
}

/* A script's first line is trusted as far as a link in its place would be. */
static void follow_script(Programs *programs, const char *script) {
    Links *links = programs->openings->links;
    g_autofree char *interpreter = read_interpreter(script);
    if (!interpreter || g_hash_table_contains(programs->interpreters, interpreter) ||
        access(script, X_OK) < 0)
        return;
    g_autofree char *folder = g_path_get_dirname(script);
    g_autofree char *written = g_path_get_dirname(interpreter);
    const char *writable = links_writable_around(links, folder);
    const char *real = links_resolve(links, written);
    if (writable && !(real && path_is_within(real, writable))) {
        g_ptr_array_add(programs->distrusted, g_steal_pointer(&interpreter));
        return;
    }
    g_hash_table_add(programs->interpreters, g_strdup(interpreter));
    programs_open(programs, interpreter);
}

/* `path` is a program in a canonical folder. */
static void follow(Programs *programs, const char *path) {
    if (!is_new(programs, path))
        return;
    const char *real = links_resolve(programs->openings->links, path);
    if (!real) {
        g_ptr_array_add(programs->distrusted, g_strdup(path));
        return;
    }
    if (g_str_equal(real, path)) {
        if (!path_is_within(real, "/usr") || path_is_within(real, "/usr/local"))
            follow_script(programs, real);
        return;
    }
    g_autofree char *target = g_file_read_link(path, NULL);
    if (!target || carry_skips(programs->openings->query->table, real))
        return;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *written = path_expand(target, "/", folder);
    /* With a link before a "..", the text leads elsewhere than the kernel does. */
    bool leads_there = g_strcmp0(links_resolve(programs->openings->links, written), real) == 0;
    open_and_follow(programs, leads_there ? written : real);
}

static void open_and_follow(Programs *programs, const char *path) {
    g_autofree char *listed = open_file(programs, path);
    if (listed)
        follow(programs, listed);
}

void programs_open(Programs *programs, const char *path) {
    if (is_program(path))
        open_and_follow(programs, path);
}

void programs_follow_all(Programs *programs, const char *folder, bool with_scripts) {
    g_autoptr(DIR) entries = opendir(folder);
    for (const struct dirent *entry = NULL; entries && (entry = readdir(entries));) {
        char target[PATH_MAX];
        ssize_t size = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN
                           ? readlinkat(dirfd(entries), entry->d_name, target, sizeof target)
                           : -1;
        /* A link to its neighbour needs no more than the neighbour does. */
        if (size > 0 ? !memchr(target, '/', size)
                     : !with_scripts || (entry->d_type != DT_REG && entry->d_type != DT_UNKNOWN))
            continue;
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (size <= 0)
            follow_script(programs, path);
        else if (is_program(path))
            follow(programs, path);
    }
}

void programs_warn(const Programs *programs) {
    const ToolchainQuery *query = programs->openings->query;
    FOR_EACH (char, path, programs->distrusted) {
        g_autofree char *real = realpath(path, NULL);
        if (real && !openings_show(programs->openings, real) &&
            !spec_has_mount_around(query->spec, KEY_MOUNTS, real) &&
            !(query->project && path_is_within(path, query->project))) {
            warning_print(
                "%s stays closed, since a workspace could have written the way to it from "
                "your PATH; if you trust it, --ro opens it",
                real);
            return;
        }
    }
}
