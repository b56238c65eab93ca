#include "common/base/git.h"

#include <string.h>

#include "common/base/file.h"
#include "common/base/path.h"

void git_config_append(GString *config, const char *section, const char *name, const char *value) {
    g_autoptr(GString) quoted = g_string_new(value);
    g_string_replace(quoted, "\\", "\\\\", 0);
    g_string_replace(quoted, "\"", "\\\"", 0);
    g_string_replace(quoted, "\n", "\\n", 0);
    g_string_append_printf(config, "\n[%s]\n\t%s = \"%s\"\n", section, name, quoted->str);
}

char *git_read_pointer(const char *file) {
    g_autofree char *text = file_read_plain(file, PATH_MAX, NULL);
    if (!text)
        return NULL;
    const char *path =
        g_strchomp(text) + (g_str_has_prefix(text, "gitdir: ") ? strlen("gitdir: ") : 0);
    g_autofree char *folder = g_path_get_dirname(file);
    return *path ? path_expand(path, "/", folder) : NULL;
}

bool git_is_object_id(const char *text) {
    size_t length = strspn(text, "0123456789abcdef");
    return !text[length] && (length == 40 || length == 64);
}
