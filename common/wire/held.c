#include "common/wire/held.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "common/base/file.h"
#include "common/base/variant.h"
#include "common/wire/shim-protocol.h"

/* The format, the kind, the top, has_mount_point, the entries and the versions. */
#define RECORD_TYPE "(uyayba(aysss)a(su))"
enum { RECORD_FORMAT = 1, VERSIONS_MAX = 4 * HELD_ENTRIES_MAX };

char *held_name(const char *top, HeldKind kind) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, top, -1);
    return g_strdup_printf("%c%.32s", kind, digest);
}

char *held_copy_path(const char *store, const char *name) {
    return g_build_filename(store, "files", name, "copy", NULL);
}

bool held_exists(const char *store, const char *top, HeldKind kind) {
    g_autofree char *name = held_name(top, kind);
    g_autofree char *record = g_build_filename(store, "files", name, "record", NULL);
    return access(record, F_OK) == 0;
}

static void entry_free(void *data) {
    g_autofree HeldEntry *entry = data;
    g_free(entry->base);
    g_free(entry->saved);
    g_free(entry->stamps);
}

/* One that cannot be read counts as none: the copy is then held wherever it differs. */
static void load(Held *held) {
    auto_fd file = openat(held->folder, "record", O_RDONLY | O_CLOEXEC);
    held->loaded = file < 0 ? NULL : variant_from_file(file, G_VARIANT_TYPE(RECORD_TYPE));
    if (!held->loaded)
        return;
    guint32 format = 0;
    guchar kind = 0;
    gboolean has_mount_point = false;
    const char *top = NULL;
    g_autoptr(GVariant) entries = NULL;
    g_autoptr(GVariant) versions = NULL;
    g_variant_get(held->loaded, "(uy^&ayb@a(aysss)@a(su))", &format, &kind, &top, &has_mount_point,
                  &entries, &versions);
    if (format != RECORD_FORMAT)
        return;
    held->kind = kind;
    held->top = g_strdup(top);
    held->has_mount_point = has_mount_point;
    FOR_EACH_CHILD (each, entries) {
        char *below = NULL;
        HeldEntry *entry = g_new(HeldEntry, 1);
        g_variant_get(each, "(^aysss)", &below, &entry->base, &entry->saved, &entry->stamps);
        g_hash_table_insert(held->entries, below, entry);
    }
    FOR_EACH_CHILD (each, versions) {
        char *key = NULL;
        guint32 author = 0;
        g_variant_get(each, "(su)", &key, &author);
        g_hash_table_insert(held->versions, key, GUINT_TO_POINTER(author));
    }
}

static Held *open_locked(const char *store, const char *name, bool may_make) {
    g_autoptr(Held) held = g_new0(Held, 1);
    g_autofree char *folder = g_build_filename("files", name, NULL);
    held->name = g_strdup(name);
    held->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
    held->versions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    held->store = open(store, O_PATH | O_DIRECTORY | O_CLOEXEC);
    held->folder = openat(held->store, folder, O_DIRECTORY | O_CLOEXEC);
    if (held->folder < 0 && may_make && content_make_folder(held->store, folder))
        held->folder = openat(held->store, folder, O_DIRECTORY | O_CLOEXEC);
    if (held->folder < 0 || TEMP_FAILURE_RETRY(flock(held->folder, LOCK_EX)) < 0)
        return NULL;
    load(held);
    return g_steal_pointer(&held);
}

Held *held_open_named(const char *store, const char *name) {
    g_autoptr(Held) held = open_locked(store, name, false);
    return held && held->top ? g_steal_pointer(&held) : NULL;
}

Held *held_open(const char *store, const char *top, HeldKind kind) {
    g_autofree char *name = held_name(top, kind);
    g_autoptr(Held) held = open_locked(store, name, true);
    if (!held)
        return NULL;
    g_free(held->top);
    held->top = g_strdup(top);
    held->kind = kind;
    bool has_copy = faccessat(held->folder, "copy", F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
                    (kind == HELD_FOLDER ? held_make_folder(held, SIDE_COPY, "")
                                         : held_write(held, SIDE_COPY, "", &(Content){0}));
    return has_copy ? g_steal_pointer(&held) : NULL;
}

/* Sorted, so that a record which says the same is the same. */
static GVariant *describe(const Held *held) {
    GVariantBuilder entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(aysss)"));
    GVariantBuilder versions = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(su)"));
    g_autoptr(GList) paths =
        g_list_sort(g_hash_table_get_keys(held->entries), (GCompareFunc)strcmp);
    g_autoptr(GList) keys =
        g_list_sort(g_hash_table_get_keys(held->versions), (GCompareFunc)strcmp);
    for (const GList *path = paths; path; path = path->next) {
        const HeldEntry *entry = g_hash_table_lookup(held->entries, path->data);
        g_variant_builder_add(&entries, "(^aysss)", path->data, entry->base, entry->saved,
                              entry->stamps);
    }
    for (const GList *key = keys; key; key = key->next)
        g_variant_builder_add(&versions, "(su)", key->data,
                              GPOINTER_TO_UINT(g_hash_table_lookup(held->versions, key->data)));
    return g_variant_ref_sink(g_variant_new("(uy^ayba(aysss)a(su))", RECORD_FORMAT, held->kind,
                                            held->top, held->has_mount_point, &entries, &versions));
}

static void save(const Held *held) {
    g_autoptr(GVariant) record = describe(held);
    g_autoptr(GBytes) bytes = g_variant_get_data_as_bytes(record);
    g_autoptr(GBytes) old = held->loaded ? g_variant_get_data_as_bytes(held->loaded) : NULL;
    if (old && g_bytes_equal(old, bytes))
        return;
    auto_fd draft = openat(held->folder, "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (draft >= 0 && file_write_all(draft, g_variant_get_data(record), g_variant_get_size(record)))
        renameat(held->folder, "draft", held->folder, "record");
}

void held_close(Held *held) {
    int failure = errno;
    if (held->top)
        save(held);
    fd_clear(&held->folder);
    fd_clear(&held->store);
    g_clear_pointer(&held->loaded, g_variant_unref);
    g_hash_table_unref(held->entries);
    g_hash_table_unref(held->versions);
    g_free(held->top);
    g_free(held->name);
    g_free(held);
    errno = failure;
}

static char *path_of(const Held *held, Side side, const char *below) {
    return g_strconcat(side == SIDE_HOST ? held->top : "copy", *below ? "/" : "", below, NULL);
}

char *held_host_path(const Held *held, const char *below) {
    return path_of(held, SIDE_HOST, below);
}

static struct stat *row_for(GTree *list, const char *below) {
    struct stat *row = g_tree_lookup(list, below);
    if (!row)
        g_tree_insert(list, g_strdup(below), row = g_new0(struct stat, SIDE_COUNT));
    return row;
}

typedef struct {
    GTree *rows;
    GHashTable *left_out; /* or NULL */
    int room;
} Listing;

static bool is_left_out(const Listing *listing, const char *below) {
    return listing->left_out && g_hash_table_contains(listing->left_out, below);
}

static bool list_folder(const Held *held, Side side, const char *below, Listing *listing) {
    g_autofree char *path = path_of(held, side, below);
    int fd = file_open_without_links(held->folder, path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    g_autoptr(DIR) folder = fdopendir(fd);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        if (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, ".."))
            continue;
        g_autofree char *child = g_strconcat(below, *below ? "/" : "", entry->d_name, NULL);
        if (is_left_out(listing, child))
            continue;
        struct stat *status = &row_for(listing->rows, child)[side];
        if (--listing->room < 0 ||
            (fstatat(fd, entry->d_name, status, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT) ||
            (S_ISDIR(status->st_mode) && !list_folder(held, side, child, listing)))
            return false;
    }
    return folder != NULL;
}

static int compare_paths(const void *a, const void *b, void *data) {
    return strcmp(a, b);
}

static void add_row(void *below, void *entry, void *data) {
    const Listing *listing = data;
    g_autofree char *above = g_strdup(below);
    for (char *end = above + strlen(above); end; end = strrchr(above, '/')) {
        *end = '\0';
        if (is_left_out(listing, above))
            return;
    }
    row_for(listing->rows, below);
}

static GTree *list_sides(const Held *held, Side first, GHashTable *left_out) {
    g_autoptr(GTree) list = g_tree_new_full(compare_paths, NULL, g_free, g_free);
    g_hash_table_foreach(held->entries, add_row, &(Listing){list, left_out});
    for (Side side = first; side < SIDE_COUNT; side++) {
        g_autofree char *path = path_of(held, side, "");
        if (held->kind != HELD_FOLDER)
            fstatat(held->folder, path, &row_for(list, "")[side], AT_SYMLINK_NOFOLLOW);
        else if (!list_folder(held, side, "", &(Listing){list, left_out, HELD_ENTRIES_MAX}))
            return NULL;
    }
    return g_steal_pointer(&list);
}

GTree *held_list(const Held *held, GHashTable *left_out) {
    return list_sides(held, SIDE_HOST, left_out);
}

GTree *held_list_copy(const Held *held) {
    return list_sides(held, SIDE_COPY, NULL);
}

Content held_read(const Held *held, Side side, const char *below) {
    g_autofree char *path = path_of(held, side, below);
    Content content = content_read(held->folder, path);
    bool stands_for_nothing =
        !*below && (side == SIDE_HOST ? held->has_mount_point && content_is_empty_file(&content)
                                      : shim_is_removed(&content.status));
    if (stands_for_nothing) {
        content_clear(&content);
        content.kind = CONTENT_NONE;
        *content.version = '\0';
    }
    return content;
}

/* Its owner is set as it is, since its time may say that it is removed. */
void held_touch(const Held *held) {
    G_GNUC_UNUSED int result =
        fchownat(held->folder, "copy", getuid(), (gid_t)-1, AT_SYMLINK_NOFOLLOW);
}

/* A link cannot be written in place. The old one keeps a name, since it is still mounted, and the
 * kernel mounts nothing over a file that has been deleted. */
static bool set_aside_if_replaced(const Held *held, const Content *content) {
    struct stat old;
    if (fstatat(held->folder, "copy", &old, AT_SYMLINK_NOFOLLOW) < 0 ||
        !(S_ISLNK(old.st_mode) || content->kind == CONTENT_LINK))
        return true;
    g_autofree char *aside = g_strdup_printf("old-%lu", old.st_ino);
    held_touch(held);
    return renameat(held->folder, "copy", held->folder, aside) == 0;
}

bool held_write(Held *held, Side side, const char *below, const Content *content) {
    g_autofree char *path = path_of(held, side, below);
    if (side == SIDE_HOST)
        held->has_mount_point = false;
    if (side == SIDE_COPY && !*below && !set_aside_if_replaced(held, content))
        return false;
    if (side == SIDE_HOST || *below || content->kind)
        return content_write(held->folder, path, content);
    g_auto(Content) removed = content_new(CONTENT_FILE, g_bytes_new(NULL, 0));
    removed.status.st_mtim = (struct timespec){SHIM_REMOVED_TIME};
    return content_write(held->folder, path, &removed);
}

bool held_make_folder(const Held *held, Side side, const char *below) {
    g_autofree char *path = path_of(held, side, below);
    return content_make_folder(held->folder, path);
}

bool held_remove_folder(const Held *held, Side side, const char *below) {
    g_autofree char *path = path_of(held, side, below);
    return content_remove_folder(held->folder, path);
}

const char *held_base(const Held *held, const char *below) {
    const HeldEntry *entry = g_hash_table_lookup(held->entries, below);
    return entry ? entry->base : "";
}

HeldEntry *held_set_base(Held *held, const char *below, const char *version) {
    if (!*version) {
        g_hash_table_remove(held->entries, below);
        return NULL;
    }
    HeldEntry *entry = g_new(HeldEntry, 1);
    *entry = (HeldEntry){g_strdup(version), g_strdup(""), g_strdup("")};
    g_hash_table_insert(held->entries, g_strdup(below), entry);
    return entry;
}

bool held_reset(Held *held, const char *below) {
    if (!held_write(held, SIDE_COPY, below, &(Content){0}))
        return false;
    held_set_base(held, below, "");
    return true;
}

void held_set_pending(const Held *held, bool is_pending) {
    g_autofree char *path = g_build_filename("pending", held->name, NULL);
    if (!is_pending)
        unlinkat(held->store, path, 0);
    else if (symlinkat(held->top, held->store, path) < 0 && errno == ENOENT &&
             content_make_folder(held->store, "pending"))
        held_set_pending(held, true);
}

static char *version_key(const char *below, const Content *content) {
    g_autofree char *text = g_strconcat(content->version, " ", below, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

Author held_find_author(const Held *held, const char *below, const Content *content) {
    g_autofree char *key = version_key(below, content);
    return GPOINTER_TO_UINT(g_hash_table_lookup(held->versions, key));
}

void held_set_author(Held *held, const char *below, const Content *content, Author author) {
    if (g_hash_table_size(held->versions) >= VERSIONS_MAX)
        g_hash_table_remove_all(held->versions);
    if (content->bytes)
        g_hash_table_insert(held->versions, version_key(below, content), GUINT_TO_POINTER(author));
}
