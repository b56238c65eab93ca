/* Keeps the record of which commits are the host's: see history.h. For each repository, the user's
 * store has a folder that scanners lock, with:
 *   commits    a History
 *   refs       a digest of the refs' files when that was made, so that git need not be asked again
 *   busy-*     a file for each workspace that is running something, locked by its scanner
 *
 * A scanner compares the refs just before it makes its file, and again just before it deletes it.
 * So if there is no such file, whatever is new came from the host. One that is there but not locked
 * was left by a workspace that ended abruptly, and counts for one more comparison. */

#include "helpers/scanner/history/history.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>

#include "common/base/file.h"
#include "common/base/git.h"
#include "common/base/inside.h"
#include "common/base/names.h"
#include "common/base/process.h"
#include "common/base/variant.h"
#include "helpers/scanner/history/repository.h"
#include "helpers/scanner/state/places.h"
#include "helpers/scanner/state/program.h"

#define HISTORY_TYPE "(uxasasas)"
#define BUSY_PREFIX "busy-"
#define DOUBT_FILE BUSY_PREFIX "once"
enum { HISTORY_FORMAT = 1, COMMITS_MAX = 200000, REPOSITORIES_MAX = 1024 };

typedef struct {
    char *common;
    char *folder;
    char *busy_path;
    char *failed_sum; /* of refs that git could not read, which is not tried again */
    int busy;         /* -1 while nothing runs */
} Followed;

static GHashTable *followed; /* by `common` */
static bool is_busy;
static GChecksum *refs_sum;
static bool has_met_link;

void history_free(History *history) {
    g_ptr_array_unref(history->roots);
    g_hash_table_unref(history->foreign);
    g_hash_table_unref(history->tips);
    g_free(history);
}

static GHashTable *set_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void add_all(GHashTable *set, char *const *ids) {
    for (; *ids; ids++)
        if (git_is_object_id(*ids))
            g_hash_table_add(set, g_strdup(*ids));
}

/* NULL if there is one that cannot be read: a new one would take every commit for the host's. */
static History *load(const Followed *repository) {
    g_autoptr(History) history = g_new(History, 1);
    *history = (History){g_get_real_time() / G_USEC_PER_SEC, g_ptr_array_new_with_free_func(g_free),
                         set_new(), set_new()};
    g_autofree char *path = g_build_filename(repository->folder, "commits", NULL);
    auto_fd file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? g_steal_pointer(&history) : NULL;
    g_autoptr(GVariant) stored = variant_from_file(file, G_VARIANT_TYPE(HISTORY_TYPE));
    guint32 format = 0;
    g_autofree char **roots = NULL;
    g_autofree char **foreign = NULL;
    g_autofree char **tips = NULL;
    if (stored)
        g_variant_get(stored, "(ux^a&s^a&s^a&s)", &format, &history->began_at, &roots, &foreign,
                      &tips);
    if (format != HISTORY_FORMAT)
        return NULL;
    for (char **root = roots; *root; root++)
        g_ptr_array_add(history->roots, g_strdup(*root));
    add_all(history->foreign, foreign);
    add_all(history->tips, tips);
    return g_steal_pointer(&history);
}

static bool put_file(const Followed *repository, const char *name, const void *bytes, size_t size) {
    g_autofree char *path = g_build_filename(repository->folder, name, NULL);
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    return file_overwrite(draft, bytes, size) && rename(draft, path) == 0;
}

static bool save(const Followed *repository, const History *history) {
    g_autofree const char **foreign =
        (const char **)g_hash_table_get_keys_as_array(history->foreign, NULL);
    g_autofree const char **tips =
        (const char **)g_hash_table_get_keys_as_array(history->tips, NULL);
    g_autoptr(GVariant) stored = g_variant_ref_sink(
        g_variant_new("(ux@as^as^as)", HISTORY_FORMAT, history->began_at,
                      g_variant_new_strv((const char **)history->roots->pdata, history->roots->len),
                      foreign, tips));
    return put_file(repository, "commits", g_variant_get_data(stored), g_variant_get_size(stored));
}

static int sum_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    /* What a link leads to can change unseen, so it never sums the same twice. */
    gint64 facts[] = {(gint64)status->st_ino, status->st_size, status->st_ctim.tv_sec,
                      status->st_ctim.tv_nsec,
                      type == FTW_F || type == FTW_D ? 0 : g_get_monotonic_time()};
    has_met_link |= type == FTW_SL;
    g_checksum_update(refs_sum, (const guchar *)facts, sizeof facts);
    return 0;
}

static char *sum_refs(const char *common) {
    enum { OPEN_FOLDERS = 16 };
    static const char *const parts[] = {"HEAD", "refs", "packed-refs", "reftable"};
    has_met_link = false;
    g_autoptr(GChecksum) sum = refs_sum = g_checksum_new(G_CHECKSUM_SHA1);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *path = g_build_filename(common, parts[i], NULL);
        nftw(path, sum_entry, OPEN_FOLDERS, FTW_PHYS);
    }
    return g_strdup(g_checksum_get_string(sum));
}

static GStrv lines_of(GBytes *output) {
    size_t size = 0;
    const char *bytes = g_bytes_get_data(output, &size);
    g_autofree char *text = g_strndup(size ? bytes : "", size);
    return g_strsplit(text, "\n", -1);
}

static bool add_foreign_commits(History *history, const char *git_dir, char *const *tips) {
    enum { LISTED_MAX = 10000 };
    g_autoptr(GString) known = g_string_new(NULL);
    FOR_EACH (char, root, history->roots)
        g_string_append_printf(known, "^%s\n", root);
    g_autofree char *limit = g_strdup_printf("--max-count=%d", LISTED_MAX);
    g_autoptr(GBytes) output = program_run(ARGV(GIT_PROGRAM, "--git-dir", git_dir, "rev-list",
                                                "--ignore-missing", limit, "--all", "--stdin"),
                                           known->str);
    if (!output)
        return false;
    g_auto(GStrv) commits = lines_of(output);
    add_all(history->foreign, commits);
    /* If that is not all, the new tips are enough: no search goes on below one of them. */
    for (bool is_cut = g_strv_length(commits) >= LISTED_MAX; is_cut && *tips; tips++)
        if (git_is_object_id(*tips) && !g_hash_table_contains(history->tips, *tips))
            g_hash_table_add(history->foreign, g_strdup(*tips));
    return g_hash_table_size(history->foreign) <= COMMITS_MAX;
}

static bool compare_refs(const Followed *repository, bool is_hosts) {
    g_autoptr(History) history = load(repository);
    g_autofree char *git_dir = repository_without_settings(repository->common);
    /* A symbolic ref gives a line that is no id, since it could follow a file that is not
     * summed. */
    g_autoptr(GBytes) output =
        history ? program_run(ARGV(GIT_PROGRAM, "--git-dir", git_dir, "for-each-ref",
                                   "--format=%(objectname)%(symref)"),
                              "")
                : NULL;
    g_auto(GStrv) tips = output ? lines_of(output) : NULL;
    if (!tips || !(is_hosts || add_foreign_commits(history, git_dir, tips)))
        return false;
    g_autoptr(GHashTable) old = history->tips;
    history->tips = set_new();
    add_all(history->tips, tips);
    FOR_EACH (char, root, history->roots)
        g_hash_table_add(old, g_strdup(root));
    for (char **tip = tips; is_hosts && *tip && history->roots->len < COMMITS_MAX; tip++)
        if (git_is_object_id(*tip) && g_hash_table_add(old, g_strdup(*tip)))
            g_ptr_array_add(history->roots, g_strdup(*tip));
    return save(repository, history);
}

/* Gives whether there is any. `left` gets those that no scanner holds. */
static bool find_busy_files(const Followed *repository, GPtrArray *left) {
    g_autoptr(GDir) folder = g_dir_open(repository->folder, 0, NULL);
    bool is_found = !folder;
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(repository->folder, name, NULL);
        auto_fd file = g_str_has_prefix(name, BUSY_PREFIX) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        is_found |= g_str_has_prefix(name, BUSY_PREFIX);
        if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
            g_ptr_array_add(left, g_steal_pointer(&path));
    }
    return is_found;
}

static bool bring_up_to_date(Followed *repository) {
    g_autofree char *path = g_build_filename(repository->folder, "refs", NULL);
    g_autofree char *old = file_read_plain(path, NAME_MAX, NULL);
    g_autofree char *sum = sum_refs(repository->common);
    g_autoptr(GPtrArray) left = g_ptr_array_new_with_free_func(g_free);
    bool is_hosts = !find_busy_files(repository, left) && !has_met_link;
    if (g_strcmp0(old, sum) != 0 &&
        (g_strcmp0(repository->failed_sum, sum) == 0 || !compare_refs(repository, is_hosts) ||
         !put_file(repository, "refs", sum, strlen(sum)))) {
        g_free(repository->failed_sum);
        repository->failed_sum = g_steal_pointer(&sum);
        return false;
    }
    FOR_EACH (char, busy, left)
        unlink(busy);
    return true;
}

G_NORETURN static void fail_to_record(const char *common) {
    scan_fail("Make room on the disk that holds Cordon's state folder, and start it again.",
              "cannot keep the record of %s: %s", common, strerror(errno));
}

static int lock(const Followed *repository) {
    auto_fd folder = open(repository->folder, O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
        fail_to_record(repository->common);
    return g_steal_fd(&folder);
}

static void mark_busy(Followed *repository) {
    repository->busy = open(repository->busy_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (repository->busy < 0 || flock(repository->busy, LOCK_EX) < 0)
        fail_to_record(repository->common);
}

static void take_turn(void *common, void *value, void *data) {
    Followed *repository = value;
    auto_fd folder = lock(repository);
    bool is_up_to_date = bring_up_to_date(repository);
    if (is_busy) {
        mark_busy(repository);
        return;
    }
    if (is_up_to_date)
        unlink(repository->busy_path);
    fd_clear(&repository->busy);
}

void history_set_busy(bool busy) {
    if (busy == is_busy)
        return;
    is_busy = busy;
    if (followed)
        g_hash_table_foreach(followed, take_turn, NULL);
}

bool history_is_followed(const char *common) {
    return followed && g_hash_table_contains(followed, common);
}

static char *folder_of(const char *common) {
    return name_for_path(HELD_STORE_DIR "/repositories/", common);
}

void history_doubt(const char *common) {
    g_autofree char *folder = folder_of(common);
    g_autofree char *path = g_build_filename(folder, DOUBT_FILE, NULL);
    if (g_mkdir_with_parents(folder, 0700) < 0 || !file_overwrite(path, "", 0))
        fail_to_record(common);
}

void history_forget_doubt(const char *common) {
    g_autofree char *folder = folder_of(common);
    g_autofree char *path = g_build_filename(folder, DOUBT_FILE, NULL);
    if (!scan.lists_only && !folder_has_entry(folder, "commits") && unlink(path) == 0)
        rmdir(folder);
}

void history_follow(const char *common) {
    g_autofree char *refs = g_build_filename(common, "refs", NULL);
    if (!followed)
        followed = g_hash_table_new(g_str_hash, g_str_equal);
    if (scan.lists_only || history_is_followed(common) || place_access(refs) != ACCESS_WRITE ||
        g_hash_table_size(followed) >= REPOSITORIES_MAX)
        return;
    g_autofree char *id = id_new();
    Followed *repository = g_new(Followed, 1);
    char *folder = folder_of(common);
    *repository = (Followed){g_strdup(common), folder,
                             g_strconcat(folder, "/" BUSY_PREFIX, id, NULL), .busy = -1};
    g_mkdir_with_parents(folder, 0700);
    g_hash_table_insert(followed, repository->common, repository);
    auto_fd locked = lock(repository);
    if (is_busy)
        mark_busy(repository);
    else
        bring_up_to_date(repository);
}

History *history_load(const char *common) {
    Followed *repository = followed ? g_hash_table_lookup(followed, common) : NULL;
    auto_fd locked = repository ? lock(repository) : -1;
    if (repository)
        bring_up_to_date(repository);
    return repository ? load(repository) : NULL;
}
