/* The project's files as the workspace found them. The overlay shows the project live and keeps no
 * record, so each start notes a stamp for every path, before the workspace can read it. A path that
 * the layer overrides keeps its earlier note, since the workspace does not see the host's any more.
 *
 * Nothing is read or copied. But where git's index says that a file is a certain blob, that is
 * noted too, so a file that the host has only touched, or checked out again, still counts as seen.
 *
 * The file holds, for each path, a Stamp, the path and the blob's id; the last two end in NULs. */
#include "helpers/review/base.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "common/base/process.h"
#include "helpers/review/layer.h"
#include "helpers/review/refs.h"
#include "helpers/review/repository.h"
#include "helpers/review/review.h"
#include "helpers/review/times.h"

/* A mode that no file has. */
#define IN_DOUBT ((Stamp){.mode = S_IFMT})

typedef struct {
    Stamp stamp;
    const char *blob; /* or NULL; it is interned, or in one of `texts` */
    char path[];
} Entry;

typedef enum { OVERRIDES_NOTHING, OVERRIDES_ITSELF, OVERRIDES_TREE } Override;

static GHashTable *base; /* of Entry, by path */
static GSList *texts;    /* they last as long as the program */

static GHashTable *entries_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

static void put(GHashTable *entries, const char *path, Stamp stamp, const char *blob) {
    size_t size = strlen(path) + 1;
    Entry *entry = g_malloc(sizeof *entry + size);
    entry->stamp = stamp;
    entry->blob = blob;
    memcpy(entry->path, path, size);
    g_hash_table_replace(entries, entry->path, entry);
}

static GHashTable *read_entries(const char *file) {
    char *bytes = NULL;
    size_t size = 0;
    if (!g_file_get_contents(file, &bytes, &size, NULL))
        return NULL;
    texts = g_slist_prepend(texts, bytes);
    GHashTable *entries = entries_new();
    for (size_t at = 0; at + sizeof(Stamp) < size;) {
        Stamp stamp;
        memcpy(&stamp, bytes + at, sizeof stamp);
        const char *path = bytes + (at += sizeof stamp);
        if ((at += strlen(path) + 1) >= size)
            break;
        put(entries, path, stamp, bytes[at] ? bytes + at : NULL);
        at += strlen(bytes + at) + 1;
    }
    return entries;
}

bool base_save(GError **error) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, base);
    for (const Entry *entry = NULL; g_hash_table_iter_next(&each, NULL, (void **)&entry);) {
        const char *blob = entry->blob ? entry->blob : "";
        g_string_append_len(bytes, (const char *)&entry->stamp, sizeof entry->stamp);
        g_string_append_len(bytes, entry->path, (gssize)strlen(entry->path) + 1);
        g_string_append_len(bytes, blob, (gssize)strlen(blob) + 1);
    }
    /* Not synced: what a power cut takes from it is refused, not overwritten. */
    if (!g_file_set_contents_full(BASE, bytes->str, (gssize)bytes->len,
                                  G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
        return false;
    times_remove();
    return true;
}

/* These arrive as commits, not as files. */
static bool is_history(const char *path) {
    return path_is_ref_storage(path) || (review.is_repository && g_str_equal(path, ".git/objects"));
}

/* Takes the descriptor. What cannot be read is left out, and so conflicts. */
static void record_folder(int folder, GString *path) {
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    size_t length = path->len;
    for (const struct dirent *each = NULL; entries && (each = readdir(entries));) {
        const char *name = each->d_name;
        struct stat status;
        g_string_append(g_string_truncate(path, length), name);
        if (g_str_equal(name, ".") || g_str_equal(name, "..") || path->len >= PATH_MAX ||
            is_history(path->str) || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        put(base, path->str, stamp_of(&status), NULL);
        if (S_ISDIR(status.st_mode))
            record_folder(open_below(folder, name, O_RDONLY | O_DIRECTORY),
                          g_string_append_c(path, '/'));
    }
    if (entries)
        closedir(entries);
}

/* Each is "TAG MODE ID STAGE\tPATH". One that differs from the index comes again, with a C. */
static void note_blobs(GBytes *listing) {
    size_t size = 0;
    char *lines = listing ? g_bytes_unref_to_data(listing, &size) : NULL;
    texts = g_slist_prepend(texts, lines);
    for (char *line = lines, *end = NULL; size && (end = memchr(line, 0, lines + size - line));
         line = end + 1) {
        char *tab = strchr(line, '\t');
        Entry *entry = tab ? g_hash_table_lookup(base, tab + 1) : NULL;
        if (!entry)
            continue;
        tab[-2] = '\0';
        entry->blob = *line == 'H' ? strrchr(line, ' ') + 1 : NULL;
    }
}

static void find_overrides(GHashTable *overrides, int layer, const char *folder) {
    g_autoptr(GPtrArray) names = list_folder(layer, folder);
    FOR_EACH (char, name, names) {
        g_autofree char *path = path_join(folder, name);
        mode_t mode = examine(layer, path).st_mode;
        if (is_history(path))
            continue;
        Override override = !S_ISDIR(mode) || layer_is_opaque(layer, path)  ? OVERRIDES_TREE
                            : mode != examine(review.project, path).st_mode ? OVERRIDES_ITSELF
                                                                            : OVERRIDES_NOTHING;
        if (override != OVERRIDES_NOTHING)
            g_hash_table_insert(overrides, g_strdup(path), GINT_TO_POINTER(override));
        if (S_ISDIR(mode))
            find_overrides(overrides, layer, path);
    }
}

/* Of Override, by path. */
static GHashTable *overrides_of(int layer) {
    GHashTable *overrides = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    find_overrides(overrides, layer, "");
    return overrides;
}

static bool is_overridden(GHashTable *overrides, const char *path) {
    if (g_hash_table_contains(overrides, path))
        return true;
    g_autofree char *above = g_strdup(path);
    for (char *slash = NULL; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (GPOINTER_TO_INT(g_hash_table_lookup(overrides, above)) == OVERRIDES_TREE)
            return true;
    }
    return false;
}

/* `except` may be NULL. */
static void carry_over(GHashTable *earlier, GHashTable *overrides, GHashTable *except) {
    GHashTableIter each;
    const Entry *entry = NULL;
    for (g_hash_table_iter_init(&each, base); g_hash_table_iter_next(&each, NULL, (void **)&entry);)
        if (is_overridden(overrides, entry->path) &&
            !(except && is_overridden(except, entry->path)))
            g_hash_table_iter_remove(&each);
    for (g_hash_table_iter_init(&each, earlier);
         g_hash_table_iter_next(&each, NULL, (void **)&entry);)
        if (is_overridden(overrides, entry->path) &&
            !(except && is_overridden(except, entry->path)))
            put(base, entry->path, entry->stamp, entry->blob);
}

static void doubt(GHashTable *overrides) {
    GHashTableIter each;
    Entry *entry = NULL;
    for (g_hash_table_iter_init(&each, base); g_hash_table_iter_next(&each, NULL, (void **)&entry);)
        if (is_overridden(overrides, entry->path) && !times_show_unchanged(entry->path)) {
            entry->stamp = IN_DOUBT;
            entry->blob = NULL;
        }
    /* The host may have deleted it. An imported layer never began on this host. */
    const char *path = NULL;
    for (g_hash_table_iter_init(&each, overrides);
         g_hash_table_iter_next(&each, (void **)&path, NULL);)
        if (times_exist() && !g_hash_table_contains(base, path) && !times_show_unchanged(path))
            put(base, path, IN_DOUBT, NULL);
}

void base_record(void) {
    Started listing = refs_list_index();
    g_autoptr(GString) path = g_string_new(NULL);
    base = entries_new();
    record_folder(open_below(review.project, ".", O_RDONLY | O_DIRECTORY), path);
    note_blobs(process_finish(&listing));
    g_autoptr(GHashTable) overrides = overrides_of(review.upper);
    if (g_hash_table_size(overrides) == 0)
        return;
    g_autoptr(GHashTable) earlier = read_entries(BASE);
    if (earlier)
        carry_over(earlier, overrides, NULL);
    else
        doubt(overrides);
}

void base_load(void) {
    if (!(base = read_entries(BASE)))
        base_record();
}

void base_take_back(const char *earlier_base, int earlier_layer) {
    g_autoptr(GHashTable) earlier = read_entries(earlier_base);
    g_autoptr(GHashTable) overrides = overrides_of(earlier_layer);
    g_autoptr(GHashTable) newer = overrides_of(review.upper);
    if (!earlier)
        earlier = entries_new();
    carry_over(earlier, overrides, newer);
}

mode_t base_mode(const char *path) {
    const Entry *entry = g_hash_table_lookup(base, path);
    return entry ? entry->stamp.mode : 0;
}

void base_doubt(const char *path) {
    put(base, path, IN_DOUBT, NULL);
}

bool base_is_in_doubt(const char *path) {
    return base_mode(path) == IN_DOUBT.mode;
}

bool base_matches(int root, const char *path) {
    const Entry *entry = g_hash_table_lookup(base, path);
    Stamp now = stamp_at(root, path);
    if (!entry)
        return !now.mode;
    return stamps_equal(entry->stamp, now) ||
           (entry->blob && entry->stamp.mode == now.mode &&
            (!entry->stamp.inode || entry->stamp.size == now.size) &&
            below_is_blob(root, path, entry->blob));
}

void base_set(const char *path, Stamp stamp, const char *blob) {
    const Entry *old = g_hash_table_lookup(base, path);
    if (stamp.mode)
        put(base, path, stamp, blob ? g_intern_string(blob) : old ? old->blob : NULL);
    else
        g_hash_table_remove(base, path);
}
