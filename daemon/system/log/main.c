/* cordon-log ID|UID LINES CURSOR wait|now lines|network|audit|events: reads one batch of the
 * journal for the daemon, since opening a large journal is slow. Only fields that the journal
 * itself vouches for decide what belongs to the workspace. */
#include <grp.h>
#include <string.h>
#include <systemd/sd-journal.h>

#include "common/base/inside.h"
#include "common/base/names.h"
#include "common/base/text.h"
#include "common/wire/answer.h"
#include "common/wire/event.h"
#include "common/wire/log-rows.h"

enum { WAIT_SECONDS = HELPER_SECONDS_MAX - 5 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_journal, sd_journal_close)

/* Root sees everyone's. */
static int add_event_matches(sd_journal *journal, const char *uid) {
    g_autofree char *owner = g_strconcat("CORDON_OWNER_UID=", uid, NULL);
    return sd_journal_add_match(journal, "_UID=0", 0) |
           sd_journal_add_match(journal, "CORDON_MONITOR=yes", 0) |
           (g_str_equal(uid, "0") ? 0 : sd_journal_add_match(journal, owner, 0));
}

static int add_matches(sd_journal *journal, const char *id, const char *what) {
    g_autofree char *service = unit_service(id);
    g_autofree char *output = g_strconcat("_SYSTEMD_UNIT=", service, NULL);
    g_autofree char *events = g_strconcat("CORDON_WORKSPACE_ID=", id, NULL);
    /* Matches on one field are alternatives. */
    int result =
        sd_journal_add_match(journal, "_UID=0", 0) | sd_journal_add_match(journal, events, 0);
    if (g_str_equal(what, "audit"))
        return result | sd_journal_add_match(journal, "MESSAGE_ID=" TOOL_MESSAGE_ID, 0);
    if (g_str_equal(what, "network"))
        return result | sd_journal_add_match(journal, "CORDON_VERDICT=allowed", 0) |
               sd_journal_add_match(journal, "CORDON_VERDICT=refused", 0);
    result |= sd_journal_add_disjunction(journal);
    return result | sd_journal_add_match(journal, output, 0);
}

/* Leaves the journal so that the next entry is the first one wanted. */
static int seek(sd_journal *journal, const char *cursor, guint64 lines) {
    int result = 0;
    if (*cursor) {
        if ((result = sd_journal_seek_cursor(journal, cursor)) < 0 ||
            (result = sd_journal_next(journal)) <= 0 || sd_journal_test_cursor(journal, cursor) > 0)
            return result;
        /* That entry has been rotated away, so the one after it is wanted too. */
        return sd_journal_seek_cursor(journal, cursor);
    }
    if (lines < G_MAXINT && ((result = sd_journal_seek_tail(journal)) < 0 ||
                             (result = sd_journal_previous_skip(journal, lines + 1)) < 0))
        return result;
    return (guint64)result > lines ? 0 : sd_journal_seek_head(journal);
}

static char *field_of(void *journal, const char *name) {
    const void *data = NULL;
    size_t size = 0;
    size_t prefix = strlen(name) + 1;
    return sd_journal_get_data(journal, name, &data, &size) < 0
               ? NULL
               : text_from_bytes((const char *)data + prefix, size - prefix);
}

static bool add_entries(sd_journal *journal, LogBatch *batch) {
    for (bool has_room = true; has_room && sd_journal_next(journal) > 0;) {
        uint64_t time = 0;
        sd_journal_get_realtime_usec(journal, &time);
        has_room = log_batch_add(batch, time, field_of, journal);
    }
    return batch->size > 0;
}

/* The entries hold what workspaces wrote. The group is for a file that journald begins
 * meanwhile. */
static bool give_up_root(GError **error) {
    const struct group *readers = getgrnam("systemd-journal");
    return (setgroups(0, NULL) == 0 && setgid(readers ? readers->gr_gid : NOBODY) == 0 &&
            setuid(NOBODY) == 0) ||
           fail_errno(error, "cannot give up root");
}

static GVariant *read_batch(char **argv, GError **error) {
    const char *cursor = argv[3];
    bool wait = g_str_equal(argv[4], "wait");
    const char *what = argv[5];
    g_autoptr(sd_journal) journal = NULL;
    if (!succeeded(sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY), "open the journal", error) ||
        (wait && !succeeded(sd_journal_get_fd(journal), "watch the journal", error)) ||
        !give_up_root(error) ||
        !succeeded(g_str_equal(what, "events") ? add_event_matches(journal, argv[1])
                                               : add_matches(journal, argv[1], what),
                   "search the journal", error) ||
        !succeeded(seek(journal, cursor, g_ascii_strtoull(argv[2], NULL, 10)), "find the cursor",
                   error))
        return NULL;
    LogBatch batch;
    log_batch_init(&batch, what);
    gint64 deadline = g_get_monotonic_time() + (wait ? WAIT_SECONDS * G_TIME_SPAN_SECOND : 0);
    for (gint64 left = 0;
         !add_entries(journal, &batch) && (left = deadline - g_get_monotonic_time()) > 0;)
        if (sd_journal_wait(journal, left) < 0)
            break;
    g_autofree char *last = NULL;
    return log_batch_end(&batch, sd_journal_get_cursor(journal, &last) < 0 ? cursor : last);
}

int main(int argc, char **argv) {
    if (argc != 6)
        return EXIT_USAGE;
    alarm(HELPER_SECONDS_MAX);
    g_autoptr(GError) error = NULL;
    GVariant *batch = read_batch(argv, &error);
    return helper_answer(batch, error);
}
