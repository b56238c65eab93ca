/* Who wrote a file. The keeper knows of recent writes; the ledger keeps a digest of each file that
 * mattered, so that the answer outlasts a restart. The workspace cannot see the ledger. */

#include <fcntl.h>

#include "common/file.h"
#include "common/names.h"
#include "common/path.h"
#include "common/variant.h"
#include "daemon/scanner/scanner.h"

#define LEDGER_FILE LEDGER_DIR "/own-files"
#define ENTRIES_TYPE "a(ays)"

enum {
    LEDGER_VERSION = 1,
    DIGESTED_MAX = 4 * 1024 * 1024,
    ENTRIES_MAX = 4 * COVERS_MAX,
    SETTLE_USEC = 10000
};

static GHashTable *digests; /* by path */
static bool changed;

/* One that cannot be read leaves every file the host's. */
void origin_load(void) {
    digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GVariant) ledger = variant_load(LEDGER_FILE, G_VARIANT_TYPE_VARDICT, NULL);
    g_autoptr(GVariant) entries =
        ledger && dict_number(ledger, "version") == LEDGER_VERSION
            ? g_variant_lookup_value(ledger, "files", G_VARIANT_TYPE(ENTRIES_TYPE))
            : NULL;
    if (!entries)
        return;
    FOR_EACH_CHILD (entry, entries) {
        const char *path = NULL;
        const char *digest = NULL;
        g_variant_get(entry, "(^&ay&s)", &path, &digest);
        if (access(path, F_OK) == 0)
            g_hash_table_insert(digests, g_strdup(path), g_strdup(digest));
    }
}

static void add_entry(void *path, void *digest, void *entries) {
    g_variant_builder_add(entries, "(^ays)", path, digest);
}

void origin_save(void) {
    if (!changed)
        return;
    GVariantBuilder entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(ENTRIES_TYPE));
    g_hash_table_foreach(digests, add_entry, &entries);
    GVariantBuilder ledger = DICT_BUILDER;
    dict_add(&ledger, "version", "u", LEDGER_VERSION);
    dict_add(&ledger, "files", ENTRIES_TYPE, &entries);
    changed = !variant_save(LEDGER_FILE, g_variant_builder_end(&ledger), false, NULL);
}

static gboolean is_within(void *path, void *digest, void *folder) {
    return path_is_within(path, folder);
}

bool origin_has_own_within(const char *folder) {
    return digests && g_hash_table_find(digests, is_within, (void *)folder);
}

void origin_forget(const char *path) {
    changed |= digests && g_hash_table_foreach_remove(digests, is_within, (void *)path) > 0;
}

Origin origin_ask(const Found *found) {
    const FileIdentity *file = &found->file;
    GVariantBuilder question = DICT_BUILDER;
    dict_add(&question, "file", IDENTITY_FORMAT, file->device, file->inode, file->born, file->size,
             file->modified);
    dict_add(&question, "examined-at", "x", found->examined_at);
    g_autoptr(GVariant) answer = keeper_ask("origin", &question);
    return (Origin)dict_number(answer, "origin");
}

/* A write shows in the file a moment before the keeper hears of it. */
static Origin ask_patiently(const Found *found) {
    Origin origin = origin_ask(found);
    gint64 age = g_get_real_time() - (gint64)(found->file.modified / 1000);
    if (origin == ORIGIN_WORKSPACE || found->file.size == 0 || age < 0 || age > 2 * SETTLE_USEC)
        return origin;
    g_usleep(SETTLE_USEC);
    return origin_ask(found);
}

static char *digest_of(const char *path) {
    size_t size = 0;
    g_autofree char *bytes = file_read_plain(path, DIGESTED_MAX, &size);
    return bytes ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)bytes, size)
                 : NULL;
}

static bool is_unchanged(const Found *found) {
    struct statx status;
    if (statx(AT_FDCWD, found->path, AT_SYMLINK_NOFOLLOW, IDENTITY_FIELDS, &status) < 0)
        return false;
    FileIdentity now = identity_of(&status);
    return memcmp(&now, &found->file, sizeof now) == 0;
}

Origin origin_of(const Found *found) {
    if (!S_ISREG(found->mode) || scan.lists_only)
        return scan.starting ? ORIGIN_HOST : ORIGIN_UNKNOWN;
    const char *known = g_hash_table_lookup(digests, found->path);
    Origin origin = scan.starting ? ORIGIN_HOST : ask_patiently(found);
    g_autofree char *digest = known || origin == ORIGIN_WORKSPACE ? digest_of(found->path) : NULL;
    if (known && g_strcmp0(known, digest) == 0)
        return ORIGIN_WORKSPACE;
    if (origin != ORIGIN_WORKSPACE) {
        changed |= g_hash_table_remove(digests, found->path);
    } else if (digest && is_unchanged(found) &&
               (known || g_hash_table_size(digests) < ENTRIES_MAX)) {
        /* Otherwise the digest could be of what the host has just written. */
        g_hash_table_insert(digests, g_strdup(found->path), g_steal_pointer(&digest));
        changed = true;
    }
    return origin;
}
