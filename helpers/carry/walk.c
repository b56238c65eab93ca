#include "helpers/carry/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/expression.h"
#include "common/base/file.h"
#include "common/base/quantity.h"
#include "common/carry/harmless.h"
#include "common/spec/file-rules.h"

enum { STAMPS_MAX = 500, SECONDS_IN_ALL = 15, REST_BYTES_MAX = 16 * 1024 };
enum { ENTRIES_MAX = 500000, CACHE_ENTRIES_MAX = 50000, CACHE_FOLDERS_MAX = 256 };

/* Below a folder of packages, all has been published. Its auth.json is code, and what lies deeper
 * is a test's fixture. Only a dot file at a package's top may have been put there by the user. */
typedef enum { OWN, PACKAGES, ONE_PACKAGE } Kind;

typedef struct {
    char *path;
    Kind kind;
} Folder;

typedef struct {
    const Names *names;
    const FileRules *rules;
    const GPtrArray *packages; /* of Pattern */
    int root;
    const char *root_path;
    bool is_cache;
    size_t entries_left;
    GArray *folders; /* of Folder, in the order of reading */
    GVariantBuilder files;
    GStrvBuilder *hidden, *rests;
} Walk;

guint64 walk_stamp(int root, const char *path) {
    enum { TICK_MICROSECONDS = 20000 };
    struct stat status;
    if (fstatat(root, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return 0;
    gint64 changed = status.st_ctim.tv_sec * G_USEC_PER_SEC + status.st_ctim.tv_nsec / 1000;
    /* A second change within the clock's tick would get the same time. */
    return ABS(g_get_real_time() - changed) < TICK_MICROSECONDS ? 0 : changed ^ status.st_ino;
}

/* NULL if the text has one of those tokens elsewhere too. */
static char *without_tokens(const char *expression, const char *text) {
    const GRegex *cut = expression_get(expression);
    g_autofree char *rest = cut ? g_regex_replace_literal(cut, text, -1, 0, "", 0, NULL) : NULL;
    g_autoptr(GMatchInfo) match = NULL;
    for (bool is_found = rest && g_regex_match(cut, text, 0, &match); is_found;
         is_found = g_match_info_next(match, NULL)) {
        g_autofree char *token = g_match_info_fetch(match, 1);
        if (!token || strstr(rest, token))
            return NULL;
    }
    return g_steal_pointer(&rest);
}

/* What may show of a suspect, or NULL if all of it may. */
static char *rest_of_suspect(const Names *names, const char *path) {
    size_t size = 0;
    g_autofree char *text = file_read_plain(path, 16 * MIB, &size);
    if (!bytes_may_hold_secret(text, size))
        return NULL;
    if (!text || size > REST_BYTES_MAX || strlen(text) != size)
        return g_strdup("");
    for (char **expression = names->tokens; text && *expression; expression++) {
        g_autofree char *before = text;
        text = without_tokens(*expression, before);
    }
    return text && !bytes_may_hold_secret(text, strlen(text)) ? g_steal_pointer(&text)
                                                              : g_strdup("");
}

static Kind kind_of(const Walk *walk, const char *whole, Kind otherwise) {
    FOR_EACH (Pattern, pattern, walk->packages)
        if (pattern_matches(pattern, whole + 1, true))
            return PACKAGES;
    return otherwise;
}

/* Gives whether it is hidden. */
static bool judge(Walk *walk, Kind kind, const char *path, const char *whole, bool is_folder) {
    const Pattern *pattern = file_rules_match(walk->rules, walk->rules->hiding, whole, is_folder);
    bool is_tables = pattern && *pattern->setting;
    if (!pattern || pattern->negated || (kind != OWN && !is_tables && *pattern->last != '.'))
        return false;
    guint64 stamp = walk_stamp(walk->root, path);
    struct stat status;
    if (fstatat(walk->root, path, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISLNK(status.st_mode))
        return false;
    bool is_suspect =
        is_tables && g_strv_contains((const char *const *)walk->names->suspects, pattern->text);
    g_autofree char *rest = is_suspect && !is_folder ? rest_of_suspect(walk->names, whole) : NULL;
    bool is_hidden = (is_folder || status.st_size > 0) && (!is_suspect || rest);
    if (is_hidden) {
        g_strv_builder_add(walk->hidden, path);
        g_strv_builder_add(walk->rests, rest ? rest : "");
    }
    if (!is_folder && (is_suspect || !is_hidden))
        g_variant_builder_add(&walk->files, "(^ayt)", path, stamp);
    return is_hidden;
}

static void take_entry(Walk *walk, Folder folder, const char *name, bool is_folder) {
    bool may_be_secret = file_rules_may_name(walk->rules, name);
    if (!may_be_secret && (!is_folder || folder.kind == ONE_PACKAGE))
        return;
    g_autofree char *path = g_build_filename(folder.path, name, NULL);
    g_autofree char *whole = g_build_filename(walk->root_path, path, NULL);
    if ((may_be_secret && judge(walk, folder.kind, path, whole, is_folder)) || !is_folder ||
        folder.kind == ONE_PACKAGE || (walk->is_cache && walk->folders->len >= CACHE_FOLDERS_MAX))
        return;
    /* A name with @ only groups packages. */
    Kind kind = folder.kind == PACKAGES && *name == '@'     ? PACKAGES
                : folder.kind == PACKAGES || walk->is_cache ? ONE_PACKAGE
                                                            : kind_of(walk, whole, OWN);
    Folder below = {g_steal_pointer(&path), kind};
    g_array_append_val(walk->folders, below);
}

static void read_folder(Walk *walk, Folder folder) {
    int fd = file_open_without_links(walk->root, *folder.path ? folder.path : ".",
                                     O_RDONLY | O_DIRECTORY);
    g_autoptr(DIR) entries = fd < 0 ? NULL : fdopendir(fd);
    struct stat status;
    /* Such as Nix's store, which is huge, and has nothing of this user's. */
    if (!entries ||
        (folder.kind == PACKAGES && fstat(fd, &status) == 0 && status.st_uid != geteuid()))
        return;
    for (const struct dirent *entry = NULL; walk->entries_left > 0 && (entry = readdir(entries));) {
        walk->entries_left--;
        bool is_folder = entry->d_type == DT_DIR ||
                         (entry->d_type == DT_UNKNOWN &&
                          fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                          S_ISDIR(status.st_mode));
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            take_entry(walk, folder, entry->d_name, is_folder);
    }
}

static void folder_clear(void *folder) {
    g_free(((Folder *)folder)->path);
}

static FileRules *rules_new(const Names *names, const char *root_path) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)names->suspects);
    g_strv_builder_addv(builder, (const char **)names->hide);
    g_auto(GStrv) hide = g_strv_builder_end(builder);
    return file_rules_new_at(names->edition, (const char *const *)hide, names->show,
                             (const char *[]){NULL}, (const char *[]){root_path, NULL});
}

GVariant *walk(const Names *names, int root, const char *root_path, bool is_cache) {
    static gint64 deadline;
    if (!deadline)
        deadline = g_get_monotonic_time() + (gint64)SECONDS_IN_ALL * G_USEC_PER_SEC;
    g_autoptr(FileRules) rules = rules_new(names, root_path);
    g_autoptr(GPtrArray) packages = g_ptr_array_new_with_free_func((GDestroyNotify)pattern_free);
    for (char **text = names->packages; *text; text++)
        g_ptr_array_add(packages, pattern_new(*text, ""));
    g_autoptr(GArray) folders = g_array_new(false, false, sizeof(Folder));
    g_array_set_clear_func(folders, folder_clear);
    g_autoptr(GStrvBuilder) hidden = g_strv_builder_new();
    g_autoptr(GStrvBuilder) rests = g_strv_builder_new();
    Walk state = {names,
                  rules,
                  packages,
                  root,
                  root_path,
                  is_cache,
                  is_cache ? CACHE_ENTRIES_MAX : ENTRIES_MAX,
                  folders,
                  .hidden = hidden,
                  .rests = rests};
    g_variant_builder_init(&state.files, G_VARIANT_TYPE("a(ayt)"));
    GVariantBuilder stamps = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayt)"));
    Folder top = {g_strdup(""), kind_of(&state, root_path, OWN)};
    g_array_append_val(folders, top);
    guint done = 0;
    for (; done < folders->len && state.entries_left > 0 &&
           (done < CACHE_FOLDERS_MAX || g_get_monotonic_time() < deadline);
         done++) {
        Folder folder = g_array_index(folders, Folder, done);
        if (done < STAMPS_MAX)
            g_variant_builder_add(&stamps, "(^ayt)", folder.path, walk_stamp(root, folder.path));
        read_folder(&state, folder);
    }
    g_auto(GStrv) paths = g_strv_builder_end(hidden);
    g_auto(GStrv) texts = g_strv_builder_end(rests);
    return index_pack(&(Index){.folders = g_variant_builder_end(&stamps),
                               .files = g_variant_builder_end(&state.files),
                               .hidden = (const char *const *)paths,
                               .rests = (const char *const *)texts,
                               .is_partial = done < folders->len || state.entries_left == 0});
}
