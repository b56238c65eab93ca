#include "helpers/carry/mount-points.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/plan/boundary.h"
#include "common/plan/plan.h"
#include "common/wire/carry-messages.h"

enum { LEVELS = 2, ENTRIES_MAX = 300 };

static void remove_in(int parent, const char *path, const char *on_host, int levels, int *left) {
    int folder = file_open_without_links(parent, path, O_RDONLY | O_DIRECTORY);
    g_autoptr(DIR) entries = folder < 0 ? NULL : fdopendir(folder);
    for (const struct dirent *entry = NULL; entries && --*left > 0 && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        g_autofree char *below = g_build_filename(on_host, name, NULL);
        struct stat own;
        struct stat hosts;
        if (g_str_equal(name, ".") || g_str_equal(name, "..") ||
            fstatat(folder, name, &own, AT_SYMLINK_NOFOLLOW) < 0 || lstat(below, &hosts) < 0)
            continue;
        if (own.st_mode == (S_IFREG | 0644) && own.st_size == 0 && hosts.st_size > 0)
            unlinkat(folder, name, 0);
        else if (S_ISDIR(own.st_mode) && S_ISLNK(hosts.st_mode))
            unlinkat(folder, name, AT_REMOVEDIR);
        else if (S_ISDIR(own.st_mode) && levels > 1)
            remove_in(folder, name, below, levels - 1, left);
    }
}

void mount_points_remove(GVariant *dict) {
    g_auto(Boundary) boundary = boundary_read(dict);
    g_autoptr(GPtrArray) mounts = boundary_mounts(dict);
    FOR_EACH (BoundaryMount, mount, mounts) {
        const char *path = path_below(mount->destination, boundary.home);
        if (!path || !g_str_equal(mount->kind, mount_kind_names[MOUNT_LAYER]) ||
            !g_str_equal(mount->setting, keys[KEY_TOOLCHAINS].name))
            continue;
        remove_in(CARRY_OWNERS_HOME, path, mount->source, LEVELS, &(int){ENTRIES_MAX});
        if (boundary.has_agent)
            remove_in(CARRY_AGENTS_HOME, path, mount->source, LEVELS, &(int){ENTRIES_MAX});
    }
}
