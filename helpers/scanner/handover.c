#include "helpers/scanner/handover.h"

#include <fcntl.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/wire/guest-stream.h"
#include "helpers/scanner/state/watches.h"
#include "helpers/scanner/survey.h"

/* A smaller tree is walked about as quickly as the kernel frees its watches. */
enum { FOLDERS_MIN = 500 };
enum { PARCELS_MAX = 8 };
/* From the last whole walk. The watches on folders that have left the tree go only with that. */
#define LIFE_USEC (300LL * G_USEC_PER_SEC)

enum { POSTS, COLLECTS, END_COUNT };
enum { PARCEL_WATCHES, PARCEL_FOLDERS, PARCEL_FD_COUNT };

/* The folders are a file of Surveyed, each padded to its alignment. */
typedef struct {
    guint8 key[32];
    gint64 walked_at;
} Label;

static Label own;
static bool has_key;
static int ends[END_COUNT] = {-1, -1};

bool handover_is_possible(void) {
    return fcntl(SCANNER_MAILBOX, F_GETFD) >= 0 && fcntl(SCANNER_MOUNTS, F_GETFD) >= 0;
}

/* It stays in the keeper's socket, since that may drop this scanner and start another. */
static bool open_mailbox(void) {
    if (ends[POSTS] >= 0)
        return true;
    Frame sent = {0};
    if (socket_peek(SCANNER_MAILBOX, &(char){0}, 1, &sent) < 0 || sent.fd_count != END_COUNT)
        return false;
    memcpy(ends, sent.fds, sizeof ends);
    close(SCANNER_MAILBOX);
    return true;
}

static void add_text(GChecksum *key, const char *text) {
    g_checksum_update(key, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* No watch tells of a mount, so each that lies in a root counts, with the folder that it shows. */
static bool add_mounts(GChecksum *key) {
    enum { FIELD_POINT = 4 };
    g_autoptr(FILE) table = fdopen(SCANNER_MOUNTS, "r");
    g_autofree char *line = NULL;
    for (size_t room = 0; table && getline(&line, &room, table) > 0;) {
        g_auto(GStrv) fields = g_strsplit(line, " ", FIELD_POINT + 2);
        g_autofree char *point =
            g_strcompress(g_strv_length(fields) > FIELD_POINT ? fields[FIELD_POINT] : "");
        if (!g_strv_contains((const char *const *)scan.rules->roots, point) &&
            !path_is_below_any(point, scan.rules->roots))
            continue;
        struct statx status = {0};
        statx(AT_FDCWD, point, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, IDENTITY_FIELDS, &status);
        FileIdentity shown = identity_of(&status);
        const guint64 which[] = {shown.device, shown.inode, shown.born};
        add_text(key, point);
        g_checksum_update(key, (const guchar *)which, sizeof which);
    }
    return table && feof(table);
}

static bool make_key(void) {
    g_autoptr(GChecksum) key = g_checksum_new(G_CHECKSUM_SHA256);
    add_text(key, CORDON_VERSION);
    const GPtrArray *const lists[] = {scan.rules->hiding, scan.rules->protecting};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        FOR_EACH (Pattern, pattern, lists[i]) {
            add_text(key, pattern->negated ? "!" : "+");
            add_text(key, pattern->text);
        }
        add_text(key, "");
    }
    for (char **root = scan.rules->roots; *root; root++)
        add_text(key, *root);
    if (!add_mounts(key))
        return false;
    g_checksum_get_digest(key, own.key, &(gsize){sizeof own.key});
    return true;
}

static bool is_recent(const Label *label) {
    return g_get_monotonic_time() - label->walked_at < LIFE_USEC;
}

static size_t size_of(const Surveyed *folder) {
    size_t size = sizeof *folder + strlen(folder->path) + 1;
    return size + -size % _Alignof(Surveyed);
}

static void adopt(const int *parcel) {
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(parcel[PARCEL_FOLDERS], false, NULL);
    const char *at = file ? g_mapped_file_get_contents(file) : NULL;
    if (!at || dup3(parcel[PARCEL_WATCHES], SCANNER_WATCHES, O_CLOEXEC) < 0)
        return;
    for (const char *end = at + g_mapped_file_get_length(file); at < end;) {
        const Surveyed *left = (const Surveyed *)at;
        watch_adopt(left->watch, &(Folder){left->path, ROLE_FILES});
        survey_add(left->path, left->watch)->is_plain = left->is_plain;
        at += size_of(left);
    }
    survey_catch_up();
}

void handover_take(void) {
    own.walked_at = g_get_monotonic_time();
    if (!(has_key = make_key()) || !open_mailbox())
        return;
    bool is_own = false;
    for (int i = 0; i < PARCELS_MAX && !is_own; i++) {
        Label label;
        Frame parcel = {0};
        if (socket_read(ends[COLLECTS], &label, sizeof label, &parcel) < 0)
            return;
        bool is_fresh = parcel.fd_count == PARCEL_FD_COUNT && is_recent(&label);
        if ((is_own = is_fresh && memcmp(label.key, own.key, sizeof own.key) == 0)) {
            own.walked_at = label.walked_at;
            adopt(parcel.fds);
        } else if (is_fresh) {
            socket_write(ends[POSTS], &label, sizeof label, parcel.fds, PARCEL_FD_COUNT);
        }
        fd_clear_all(parcel.fds, parcel.fd_count);
    }
}

static void append(const Surveyed *folder, void *bytes) {
    size_t start = ((GByteArray *)bytes)->len;
    g_byte_array_set_size(bytes, start + size_of(folder));
    guint8 *copy = memset(((GByteArray *)bytes)->data + start, 0, size_of(folder));
    memcpy(copy, folder, offsetof(Surveyed, path) + strlen(folder->path) + 1);
}

void handover_leave(void) {
    if (!has_key || survey_size() < FOLDERS_MIN || !is_recent(&own) || !open_mailbox())
        return;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    survey_each(append, bytes);
    auto_fd folders = file_in_memory(bytes->data, bytes->len);
    socket_write(ends[POSTS], &own, sizeof own, (int[]){SCANNER_WATCHES, folders}, PARCEL_FD_COUNT);
}
