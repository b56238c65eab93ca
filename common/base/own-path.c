#include "common/base/own-path.h"

#include "common/base/path.h"

const char *own_path(const char *installed) {
    static const char *const folders[] = {BIN_DIR, LIBEXEC_DIR};
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self ? self : "/");
    const char *rest = path_below(installed, PREFIX);
    for (size_t i = 0; rest && i < G_N_ELEMENTS(folders); i++) {
        const char *ending = path_below(folders[i], PREFIX);
        if (!ending || !g_str_has_suffix(folder, ending))
            continue;
        g_autofree char *path =
            g_strdup_printf("%.*s%s", (int)(strlen(folder) - strlen(ending)), folder, rest);
        return g_intern_string(path);
    }
    return installed;
}
