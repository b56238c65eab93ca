#include "client/project/links.h"

#include "common/base/host-paths.h"
#include "common/base/path.h"
#include "common/spec/spec-entry.h"

/* A record is a link to the folder, so that ls -l reads it. Its name is one of these, and a digest
 * of the folder's path. */
#define PROJECT "project-"
#define MOUNT "mount-"
enum { DIGEST_LENGTH = 32 };

struct Links {
    char *records;
    /* By path. A program's folders are mostly the last one's, so each is looked at once. */
    GHashTable *resolved, *writable;
};

static char *records_in(const char *home) {
    return g_build_filename(home, USER_STATE_DIR, "writable", NULL);
}

static char *digest_of(const char *folder) {
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    digest[DIGEST_LENGTH] = '\0';
    return digest;
}

static char *record_of(const char *records, const char *kind, const char *digest) {
    return g_strconcat(records, "/", kind, digest, NULL);
}

static bool has_record(const Links *links, const char *kind, const char *digest) {
    g_autofree char *record = record_of(links->records, kind, digest);
    return readlink(record, &(char){0}, 1) > 0;
}

static void add_record(const char *records, const char *kind, const char *folder) {
    g_autofree char *digest = digest_of(folder);
    g_autofree char *record = record_of(records, kind, digest);
    if (symlink(folder, record) < 0 && errno == ENOENT && g_mkdir_with_parents(records, 0700) == 0)
        (void)!symlink(folder, record);
}

static bool is_writable(GVariant *mount) {
    MountOptions options;
    return !mount_options_parse(spec_entry(mount).options, &options, NULL) || !options.read_only;
}

void links_note_writable(const char *home, const Spec *spec) {
    g_autofree char *records = records_in(home);
    if (spec_has(spec, KEY_PROJECT) &&
        !g_str_equal(spec_text(spec, KEY_FILESYSTEM), "workspace-read-only"))
        add_record(records, PROJECT, spec_text(spec, KEY_PROJECT));
    FOR_EACH (GVariant, mount, spec->values[KEY_MOUNTS])
        if (is_writable(mount))
            add_record(records, MOUNT, spec_entry(mount).source);
}

static const char *remember(GHashTable *table, const char *path, const char *answer) {
    char *copy = g_strdup(answer);
    g_hash_table_insert(table, g_strdup(path), copy);
    return copy;
}

Links *links_new(const char *home, const char *project, const Spec *spec) {
    Links *links = g_new(Links, 1);
    *links =
        (Links){records_in(home), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    remember(links->resolved, "/", "/");
    remember(links->writable, "/", NULL);
    if (project)
        remember(links->writable, project, project);
    FOR_EACH (GVariant, mount, spec->values[KEY_MOUNTS])
        if (is_writable(mount))
            remember(links->writable, spec_entry(mount).source, spec_entry(mount).source);
    return links;
}

void links_free(Links *links) {
    g_free(links->records);
    g_hash_table_unref(links->resolved);
    g_hash_table_unref(links->writable);
    g_free(links);
}

bool links_was_project(const Links *links, const char *folder) {
    g_autofree char *digest = digest_of(folder);
    return has_record(links, PROJECT, digest);
}

const char *links_writable_around(Links *links, const char *path) {
    void *known = NULL;
    if (g_hash_table_lookup_extended(links->writable, path, NULL, &known))
        return known;
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *digest = digest_of(path);
    bool is_one = has_record(links, PROJECT, digest) || has_record(links, MOUNT, digest);
    return remember(links->writable, path, is_one ? path : links_writable_around(links, parent));
}

static const char *resolve_in(Links *links, const char *folder, const char *name) {
    g_autofree char *path = *name && *name != '.' && folder[1]
                                ? g_strconcat(folder, "/", name, NULL)
                                : g_canonicalize_filename(name, folder);
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof target - 1);
    if (size < 0)
        return errno == EINVAL ? g_intern_string(path) : NULL;
    target[size] = '\0';
    g_autofree char *next = g_build_filename(*target == '/' ? "/" : folder, target, NULL);
    const char *real = links_resolve(links, next);
    const char *writable = real ? links_writable_around(links, folder) : NULL;
    return !writable || path_is_within(real, writable) ? real : NULL;
}

const char *links_resolve(Links *links, const char *path) {
    enum { DEPTH_MAX = 512 };
    static unsigned depth;
    void *known = NULL;
    if (g_hash_table_lookup_extended(links->resolved, path, NULL, &known) || *path != '/' ||
        depth > DEPTH_MAX)
        return known;
    /* A loop of links comes back to this. */
    remember(links->resolved, path, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    depth++;
    const char *folder = links_resolve(links, parent);
    const char *real = folder ? resolve_in(links, folder, strrchr(path, '/') + 1) : NULL;
    depth--;
    return remember(links->resolved, path, real);
}
