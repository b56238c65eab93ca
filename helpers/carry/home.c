#include "helpers/carry/home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "common/base/content.h"
#include "common/base/file.h"
#include "common/base/git.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "common/carry/merge.h"

#define RECORD ".local/state/cordon-carried"
#define RECORD_TYPE "a{say}"
enum { ENTRIES_MAX = 512, ADDED_BYTES_MAX = 16 * 1024 };

void fresh_file_free(void *file) {
    g_free(((FreshFile *)file)->text);
    g_free(file);
}

static char *text_of(const Content *content) {
    size_t size = content->bytes ? g_bytes_get_size(content->bytes) : 0;
    bool is_file = content->kind == CONTENT_FILE || content->kind == CONTENT_PROGRAM;
    return is_file ? g_strndup(size ? g_bytes_get_data(content->bytes, NULL) : "", size) : NULL;
}

static GHashTable *read_record(int home, const char *name) {
    GHashTable *copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(Content) record = content_read(home, name);
    g_autoptr(GVariant) entries =
        record.bytes ? variant_from_bytes(G_VARIANT_TYPE(RECORD_TYPE), record.bytes) : NULL;
    if (entries)
        FOR_EACH_CHILD (entry, entries) {
            const char *path = NULL;
            const char *text = NULL;
            g_variant_get(entry, "{&s^&ay}", &path, &text);
            g_autofree char *absolute = g_strconcat("/", path, NULL);
            if (*path && path_is_normal(absolute) && g_hash_table_size(copies) < ENTRIES_MAX)
                g_hash_table_replace(copies, g_strdup(path), g_strdup(text));
        }
    return copies;
}

static void write_record(int home, const char *name, GHashTable *copies) {
    GVariantBuilder builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(RECORD_TYPE));
    g_autoptr(GList) paths = g_hash_table_get_keys(copies);
    for (const GList *path = paths; path; path = path->next)
        g_variant_builder_add(&builder, "{s^ay}", path->data,
                              g_hash_table_lookup(copies, path->data));
    g_autoptr(GVariant) entries = g_variant_ref_sink(g_variant_builder_end(&builder));
    g_auto(Content) record = content_new(CONTENT_FILE, g_variant_get_data_as_bytes(entries));
    content_write(home, name, &record);
}

/* The skeleton's files are in every home, and are nobody's own. */
static bool is_skeletons(const char *path, const char *text) {
    g_autofree char *in_skeleton = g_build_filename("/etc/skel", path, NULL);
    g_autofree char *skeletons = NULL;
    return g_file_get_contents(in_skeleton, &skeletons, NULL, NULL) && g_str_equal(skeletons, text);
}

static bool only_adds_lines(const char *before, const char *after) {
    g_auto(GStrv) old_lines = g_strsplit(before, "\n", -1);
    g_auto(GStrv) lines = g_strsplit(after, "\n", -1);
    char **old = old_lines;
    for (char **line = lines; *old && *line; line++)
        old += g_str_equal(*old, *line);
    return *before && !*old;
}

/* As after `git config --global` inside. The workspace's lines come last, and so win. */
static char *with_added_lines(const char *fresh, const char *before, const char *own) {
    const char *const texts[] = {fresh, before, own};
    int files[G_N_ELEMENTS(texts)];
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, GIT_PROGRAM, "-C", "/", "merge-file", "-p", "--union", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        files[i] = file_in_memory(texts[i], strlen(texts[i]));
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", files[i]);
        fcntl(files[i], F_SETFD, 0);
        g_strv_builder_add(builder, path);
    }
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_auto(Content) merged =
        content_new(CONTENT_FILE, process_run((const char *const *)argv, ARGV(NULL), "", 0));
    fd_clear_all(files, G_N_ELEMENTS(files));
    return merged.bytes ? text_of(&merged) : NULL;
}

/* `before` is the last copy, and `fresh` the new one; either may be NULL. Gives whether the record
 * should now name the new one. */
static bool update_file(int home, const char *path, const char *before, const FreshFile *file,
                        GPtrArray *warnings) {
    const char *fresh = file ? file->text : NULL;
    struct stat status;
    /* A workspace can write the record, and have it name any number of large files. */
    if (!fresh && fstatat(home, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        (size_t)status.st_size > strlen(before) + ADDED_BYTES_MAX)
        return true;
    g_auto(Content) present = content_read(home, path);
    g_autofree char *own = text_of(&present);
    bool is_untouched = own ? !*own || g_strcmp0(own, before) == 0 || is_skeletons(path, own)
                            : !present.kind && !present.status.st_ino;
    g_autofree char *merged = own && !is_untouched && file && file->merged
                                  ? settings_merge(file->merged, own, before, fresh)
                                  : NULL;
    if (g_strcmp0(own, merged ? merged : fresh) == 0 ||
        (!is_untouched && !merged && g_strcmp0(before, fresh) == 0))
        return true;
    g_autofree char *text = is_untouched || merged ? g_strdup(merged ? merged : fresh)
                            : own && before && only_adds_lines(before, own)
                                ? with_added_lines(fresh ? fresh : "", before, own)
                                : NULL;
    if (!text && !is_untouched) {
        if (fresh)
            g_ptr_array_add(warnings,
                            g_strdup_printf("this home has its own ~/%s, so yours does not "
                                            "apply; delete it inside to get yours",
                                            path));
        return !fresh;
    }
    g_auto(Content) content = content_new(text ? CONTENT_FILE : CONTENT_NONE,
                                          text ? g_bytes_new(text, strlen(text)) : NULL);
    bool is_written = content_write(home, path, &content);
    if (!is_written)
        g_ptr_array_add(warnings,
                        g_strdup_printf("cannot carry ~/%s in: %s", path, g_strerror(errno)));
    return is_written;
}

void home_update(int home, const char *profile, GHashTable *files, GPtrArray *warnings) {
    /* Runs that start together share a home. A workspace can hold this lock, so it is only
     * tried. */
    enum { TRIES_MAX = 200, PAUSE_MICROSECONDS = 1000 };
    auto_fd lock = openat(home, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int i = 0; lock >= 0 && i < TRIES_MAX && flock(lock, LOCK_EX | LOCK_NB) < 0; i++)
        g_usleep(PAUSE_MICROSECONDS);
    g_autofree char *record = g_strconcat(RECORD, profile ? "-" : NULL, profile, NULL);
    g_autoptr(GHashTable) copies = read_record(home, record);
    g_autoptr(GHashTable) all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GList) known =
        g_list_concat(g_hash_table_get_keys(copies), g_hash_table_get_keys(files));
    for (const GList *path = known; path; path = path->next)
        g_hash_table_add(all, g_strdup(path->data));
    g_autoptr(GList) paths = g_hash_table_get_keys(all);
    bool has_changed = false;
    for (const GList *path = paths; path; path = path->next) {
        const char *before = g_hash_table_lookup(copies, path->data);
        const FreshFile *file = g_hash_table_lookup(files, path->data);
        const char *fresh = file ? file->text : NULL;
        if ((file && !fresh) || !update_file(home, path->data, before, file, warnings) ||
            g_strcmp0(before, fresh) == 0)
            continue;
        has_changed = true;
        if (fresh)
            g_hash_table_replace(copies, g_strdup(path->data), g_strdup(fresh));
        else
            g_hash_table_remove(copies, path->data);
    }
    if (has_changed)
        write_record(home, record, copies);
}
