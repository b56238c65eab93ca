#include "common/base/path.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/file.h"

const char *path_below(const char *path, const char *folder) {
    size_t length = g_str_equal(folder, "/") ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0)
        return NULL;
    if (path[length] == '/')
        return path + length + 1;
    return path[length] == '\0' ? path + length : NULL;
}

bool path_is_below_any(const char *path, char *const *folders) {
    for (; *folders; folders++)
        if (path_is_within(path, *folders) && !g_str_equal(path, *folders))
            return true;
    return false;
}

char *path_rebase(const char *path, const char *from, const char *to) {
    const char *rest = path_below(path, from);
    return rest ? g_build_filename(to, rest, NULL) : NULL;
}

/* GLib keeps exactly two leading slashes, as POSIX allows; Linux reads them as one. */
static char *normalize(const char *path, const char *base) {
    g_autofree char *normal = g_canonicalize_filename(path, base);
    return g_strdup(g_str_has_prefix(normal, "//") ? normal + 1 : normal);
}

bool path_is_normal(const char *path) {
    g_autofree char *normal = normalize(path, "/");
    return g_str_equal(normal, path);
}

bool path_check_absolute(const char *path, GError **error) {
    return (*path == '/' && strlen(path) < PATH_MAX) ||
           fail(error, ERROR_INVALID_ARGUMENT, "'%s' is not an absolute path", path);
}

char *path_expand(const char *path, const char *home, const char *base) {
    const char *rest = path_below(path, "~");
    g_autofree char *in_home = rest ? g_build_filename(home, rest, NULL) : NULL;
    return normalize(rest ? in_home : path, base);
}

/* As most paths do, which one look-up shows. Behind a missing folder, ".." may lead to a link. */
static bool has_no_link(const char *path) {
    auto_fd fd = *path == '/' ? file_open_without_links(AT_FDCWD, path, O_PATH) : -1;
    return *path == '/' && (fd >= 0 || (errno == ENOENT && !strstr(path, "/..")));
}

char *path_resolve_existing(const char *path) {
    auto_fd fd = file_open_without_links(AT_FDCWD, path, O_PATH);
    return fd >= 0 ? normalize(path, "/") : errno == ENOENT ? NULL : realpath(path, NULL);
}

char *path_resolve(const char *path) {
    if (has_no_link(path))
        return normalize(path, "/");
    g_autofree char *existing = g_strdup(path);
    char *slash = NULL;
    char resolved[PATH_MAX] = "/";
    while (*existing && !realpath(existing, resolved) && (slash = strrchr(existing, '/')))
        *slash = '\0';
    g_autofree char *joined =
        g_build_filename(*existing ? resolved : "/", path + strlen(existing), NULL);
    return normalize(joined, "/");
}

char *path_resolve_outside(const char *path, const char *untrusted) {
    enum { LINKS_MAX = 40 };
    if (has_no_link(path))
        return normalize(path, "/");
    g_autofree char *real = g_strdup("/");
    g_autofree char *rest = g_strdup(path);
    for (int links = 0; *rest;) {
        size_t length = strcspn(rest, "/");
        g_autofree char *name = g_strndup(rest, length);
        g_autofree char *next = g_canonicalize_filename(length ? name : ".", real);
        g_autofree char *target = g_file_read_link(next, NULL);
        g_autofree char *before = rest;
        if (target && (++links > LINKS_MAX || (untrusted && path_is_within(next, untrusted)))) {
            rest = NULL;
            return NULL;
        }
        rest = target ? g_strconcat(target, before + length, NULL)
                      : g_strdup(before + length + (before[length] == '/'));
        if (!target || *target == '/') {
            g_free(real);
            real = target ? g_strdup("/") : g_steal_pointer(&next);
        }
    }
    return g_steal_pointer(&real);
}
