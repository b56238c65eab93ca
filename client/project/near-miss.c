#include "client/project/near-miss.h"

#include <sys/stat.h>

#include "common/base/process.h"
#include "common/base/settings.h"

typedef bool (*NameTest)(const char *stem, const char *ending, bool has_dot);

static bool is_yaml(const char *ending) {
    return g_strv_contains(ARGV("yaml", "yml", "yaml.txt", "yml.txt", "ymal", "yam"), ending);
}

static bool is_for_settings(const char *ending) {
    return is_yaml(ending) || g_strv_contains(ARGV("", "json", "toml", "conf"), ending);
}

/* The same, but for at most one letter that is wrong, missing, added or swapped with the next. */
static bool is_nearly(const char *word, const char *meant) {
    for (; *word && *word == *meant; word++)
        meant++;
    if (!*word || !*meant)
        return strlen(word) + strlen(meant) <= 1;
    bool is_added = g_str_equal(word + 1, meant);
    bool is_missing = g_str_equal(word, meant + 1);
    bool is_wrong = g_str_equal(word + 1, meant + 1);
    bool is_swapped =
        word[0] == meant[1] && word[1] == meant[0] && g_str_equal(word + 2, meant + 2);
    return is_added || is_missing || is_wrong || is_swapped;
}

/* Without the dot it must be closer, since a project's own files may have any name. */
static bool suggests_project_file(const char *stem, const char *ending, bool has_dot) {
    if (!has_dot)
        return is_yaml(ending) && g_strv_contains(ARGV("cordon", "klangk-sandbox"), stem);
    return (is_yaml(ending) && (is_nearly(stem, "cordon") || is_nearly(stem, "klangk-sandbox"))) ||
           (is_for_settings(ending) &&
            g_strv_contains(ARGV("cordon", "cordonrc", "cordon-sandbox"), stem));
}

static bool suggests_settings(const char *stem, const char *ending, bool has_dot) {
    return is_for_settings(ending) &&
           (is_nearly(stem, "config") || g_strv_contains(ARGV("cordon", "settings"), stem));
}

static bool is_another_file(const char *path, const char *real) {
    struct stat found;
    struct stat read;
    return stat(path, &found) == 0 && S_ISREG(found.st_mode) &&
           (!real || stat(real, &read) < 0 || found.st_dev != read.st_dev ||
            found.st_ino != read.st_ino);
}

static char *find_in(const char *folder, NameTest suggests, const char *real) {
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *normal = g_strstrip(key_normalize(name));
        char *stem = normal + (*normal == '.');
        char *ending = strchrnul(stem, '.');
        if (*ending)
            *ending++ = '\0';
        g_autofree char *path =
            suggests(stem, ending, stem > normal) ? g_build_filename(folder, name, NULL) : NULL;
        if (path && is_another_file(path, real))
            return g_steal_pointer(&path);
    }
    return NULL;
}

char *near_miss_of_project_file(const char *folder, const char *real) {
    g_autofree char *own_folder = g_build_filename(folder, ".cordon", NULL);
    char *path = find_in(folder, suggests_project_file, real);
    return path ? path : find_in(own_folder, suggests_settings, real);
}

char *near_miss_of_personal_file(const char *real) {
    g_autofree char *folder = g_path_get_dirname(real);
    char *path = find_in(folder, suggests_settings, real);
    g_autofree char *beside = g_strconcat(folder, ".yaml", NULL);
    g_autofree char *in_xdg = g_build_filename(g_get_user_config_dir(), "cordon/config.yaml", NULL);
    return path                            ? path
           : is_another_file(beside, real) ? g_steal_pointer(&beside)
           : is_another_file(in_xdg, real) ? g_steal_pointer(&in_xdg)
                                           : NULL;
}
