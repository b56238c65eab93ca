/* Who wrote a file. The keeper knows of recent writes; the ledger keeps a digest of each file that
 * mattered, so that the answer outlasts a restart. The workspace cannot see the ledger. */

#include "helpers/scanner/state/origin.h"

#include <fcntl.h>

#include "common/base/content.h"
#include "common/base/file.h"
#include "common/base/inside.h"
#include "common/base/path.h"
#include "common/base/variant.h"
#include "helpers/scanner/state/watches.h"

#define LEDGER_FILE LEDGER_DIR "/own-files"
#define ENTRIES_TYPE "a(ays)"
#define LEDGER_FIELDS(F) F(UINT32, version, "version") F(VALUE, files, "files", ENTRIES_TYPE)
DICT_TYPE(Ledger, ledger, LEDGER_FIELDS)

enum { LEDGER_VERSION = 1, ENTRIES_MAX = 4 * COVERS_MAX, SETTLE_USEC = 10000 };

/* Before a digest there may be a Verdict, or this, for a file whose writer is not known. */
#define DOUBT "?"

static GHashTable *digests; /* by path */
typedef struct {
    FileIdentity file;
    gint64 at;
} Reading;

static GHashTable *readings; /* by path: when each own file's digest was last taken */
static bool changed;

/* One that cannot be read leaves every file the host's. */
void origin_load(void) {
    digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    readings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GVariant) stored = variant_load(LEDGER_FILE, G_VARIANT_TYPE_VARDICT, NULL);
    g_auto(Ledger) ledger = ledger_read(stored);
    if (ledger.version != LEDGER_VERSION || !ledger.files)
        return;
    FOR_EACH_CHILD (entry, ledger.files) {
        const char *path = NULL;
        const char *digest = NULL;
        g_variant_get(entry, "(^&ay&s)", &path, &digest);
        if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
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
    changed = !variant_save(LEDGER_FILE,
                            ledger_pack(&(Ledger){LEDGER_VERSION, g_variant_builder_end(&entries)}),
                            false, NULL);
}

static gboolean is_within(void *path, void *digest, void *folder) {
    return path_is_within(path, folder);
}

static gboolean is_own_within(void *path, void *digest, void *folder) {
    return path_is_within(path, folder) && origin_is_own(path);
}

bool origin_has_own_within(const char *folder) {
    return digests && g_hash_table_find(digests, is_own_within, (void *)folder);
}

void origin_forget(const char *path) {
    if (digests && g_hash_table_foreach_remove(digests, is_within, (void *)path) > 0) {
        g_hash_table_foreach_remove(readings, is_within, (void *)path);
        changed = true;
    }
}

Origin origin_ask(const Found *found) {
    const FileIdentity *file = &found->file;
    /* Only for that very file: its replacement may have been written before the reading. */
    const Reading *last = g_hash_table_lookup(readings, found->path);
    ScanQuestion question = {g_variant_new(IDENTITY_FORMAT, file->device, file->inode, file->born,
                                           file->size, file->modified),
                             found->examined_at,
                             last && identity_is_same_file(&last->file, file) ? last->at : 0,
                             found->path, scan.is_busy ? 0 : scan.quiet_since};
    g_autoptr(GVariant) body = keeper_ask(SCAN_ORIGIN, scan_question_pack(&question));
    g_auto(ScanAnswer) answer = scan_answer_read(body);
    return (Origin)answer.origin;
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

static char *digest_at(const char *path) {
    g_autofree char *target = g_file_read_link(path, NULL);
    size_t size = target ? strlen(target) : 0;
    g_autofree char *bytes =
        target ? g_steal_pointer(&target) : file_read_plain(path, CONTENT_BYTES_MAX, &size);
    return bytes ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)bytes, size)
                 : NULL;
}

/* False if no such file is there any more. */
static bool examine_again(Found *found) {
    struct statx status;
    found->examined_at = g_get_monotonic_time();
    if (statx(AT_FDCWD, found->path, AT_SYMLINK_NOFOLLOW, IDENTITY_FIELDS, &status) < 0) {
        scan_fail_on_fault(found->path);
        return false;
    }
    if ((status.stx_mode & S_IFMT) != (found->mode & S_IFMT))
        return false;
    found->file = identity_of(&status);
    return true;
}

static bool is_unchanged(const Found *found) {
    Found now = *found;
    return examine_again(&now) && memcmp(&now.file, &found->file, sizeof now.file) == 0;
}

/* NULL unless it is that version's: the path may have led to another for a moment. */
static char *digest_of(const Found *found) {
    g_autofree char *digest = digest_at(found->path);
    return digest && is_unchanged(found) ? g_steal_pointer(&digest) : NULL;
}

static bool record(const char *path, const char *prefix, const char *digest) {
    if (!digest ||
        (g_hash_table_size(digests) >= ENTRIES_MAX && !g_hash_table_contains(digests, path)))
        return false;
    g_hash_table_insert(digests, g_strdup(path), g_strconcat(prefix, digest, NULL));
    changed = true;
    return true;
}

void origin_keep_doubt(const Found *found) {
    g_autofree char *digest = digest_of(found);
    record(found->path, DOUBT, digest);
}

void origin_keep(const char *path, const Content *content, Verdict verdict) {
    if (content->bytes && origin_find_verdict(path, content) != verdict)
        record(path, (char[]){(char)verdict, '\0'}, content->version + 1);
}

Verdict origin_find_verdict(const char *path, const Content *content) {
    const char *known = g_hash_table_lookup(digests, path);
    bool is_decided =
        known && content->bytes && *known != *DOUBT && g_str_equal(known + 1, content->version + 1);
    return is_decided ? (Verdict)*known : VERDICT_NONE;
}

bool origin_is_own(const char *path) {
    const char *known = digests ? g_hash_table_lookup(digests, path) : NULL;
    return known && *known != VERDICT_HOSTS;
}

static Origin trace(const Found *found) {
    const char *known = g_hash_table_lookup(digests, found->path);
    bool is_marked = known && !g_ascii_isxdigit(*known);
    g_autofree char *before = known ? digest_of(found) : NULL;
    if (known && g_strcmp0(known + is_marked, before) == 0)
        return *known == *DOUBT          ? ORIGIN_UNKNOWN
               : *known == VERDICT_HOSTS ? ORIGIN_HOST
                                         : ORIGIN_WORKSPACE;
    /* An earlier reading counts against a file only if other content has really been seen. */
    if (!before)
        g_hash_table_remove(readings, found->path);
    Origin origin = scan.starting          ? ORIGIN_HOST
                    : S_ISREG(found->mode) ? ask_patiently(found)
                                           : ORIGIN_UNKNOWN;
    if (origin != ORIGIN_WORKSPACE) {
        changed |= origin != ORIGIN_MOVED && is_unchanged(found) &&
                   g_hash_table_remove(digests, found->path);
        return origin;
    }
    Reading reading = {found->file, g_get_monotonic_time()};
    g_autofree char *digest = digest_of(found);
    if (record(found->path, "", digest))
        g_hash_table_insert(readings, g_strdup(found->path), g_memdup2(&reading, sizeof reading));
    return origin;
}

/* An answer about a version that has just been replaced says nothing of the present one. A file
 * that keeps moving is left to the event of its return. */
bool origin_find(Found *found, Origin *origin) {
    enum { TRIES = 3 };
    *origin = scan.lists_only ? ORIGIN_HOST : trace(found);
    for (int try = 1; !scan.starting && *origin != ORIGIN_WORKSPACE && try < TRIES &&
                      (*origin == ORIGIN_MOVED || !is_unchanged(found));
         try++) {
        if (!examine_again(found))
            return false;
        *origin = trace(found);
    }
    /* A move has an event. Without one, the file system's inode numbers are not steady. */
    if (*origin == ORIGIN_MOVED && watch_count_waiting() == 0)
        *origin = ORIGIN_UNKNOWN;
    return *origin != ORIGIN_MOVED;
}
