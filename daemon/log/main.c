/* cordon-log ID LINES CURSOR wait|now lines|network: reads one batch of a workspace's journal for
 * the daemon, since opening a large journal is slow. Only fields that the journal itself vouches
 * for decide what belongs to the workspace. */
#include <string.h>
#include <systemd/sd-journal.h>

#include "common/names.h"
#include "common/text.h"
#include "common/variant.h"
#include "daemon/support/answer.h"

enum { BATCH_BYTES_MAX = 256 * 1024, ENTRY_BYTES = 32, WAIT_SECONDS = HELPER_SECONDS_MAX - 5 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_journal, sd_journal_close)

static int add_matches(sd_journal *journal, const char *id, bool network) {
    g_autofree char *service = unit_service(id);
    g_autofree char *output = g_strconcat("_SYSTEMD_UNIT=", service, NULL);
    g_autofree char *events = g_strconcat("CORDON_WORKSPACE_ID=", id, NULL);
    /* Matches on one field are alternatives. */
    int result =
        sd_journal_add_match(journal, "_UID=0", 0) | sd_journal_add_match(journal, events, 0);
    if (network)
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

static char *field_of(sd_journal *journal, const char *name) {
    const void *data = NULL;
    size_t size = 0;
    size_t prefix = strlen(name) + 1;
    return sd_journal_get_data(journal, name, &data, &size) < 0
               ? NULL
               : text_from_bytes((const char *)data + prefix, size - prefix);
}

static GVariant *describe_verdict(sd_journal *journal, guint64 time) {
    static const char *const texts[][2] = {{"host", "CORDON_HOST"},
                                           {"verdict", "CORDON_VERDICT"},
                                           {"why", "CORDON_WHY"},
                                           {"rule", "CORDON_RULE"}};
    g_autofree char *port = field_of(journal, "CORDON_PORT");
    GVariantBuilder entry = DICT_BUILDER;
    dict_add(&entry, "time", "t", time);
    dict_add(&entry, "port", "u", port ? (guint32)g_ascii_strtoull(port, NULL, 10) : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = field_of(journal, texts[i][1]);
        dict_add(&entry, texts[i][0], "s", text ? text : "");
    }
    return g_variant_builder_end(&entry);
}

static size_t add_entries(sd_journal *journal, bool network, GVariantBuilder *entries) {
    size_t size = 0;
    while (size < BATCH_BYTES_MAX && sd_journal_next(journal) > 0) {
        uint64_t time = 0;
        sd_journal_get_realtime_usec(journal, &time);
        g_autofree char *event = field_of(journal, "CORDON_WORKSPACE_ID");
        g_autofree char *message = field_of(journal, "MESSAGE");
        if (network)
            g_variant_builder_add_value(entries, describe_verdict(journal, time));
        else
            g_variant_builder_add(entries, "(tss)", time, event ? "cordon" : "service",
                                  message ? message : "");
        size += ENTRY_BYTES + (message ? strlen(message) : 0);
    }
    return size;
}

static GVariant *read_batch(char **argv, GError **error) {
    const char *cursor = argv[3];
    bool wait = g_str_equal(argv[4], "wait");
    bool network = g_str_equal(argv[5], "network");
    g_autoptr(sd_journal) journal = NULL;
    if (!succeeded(sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY), "open the journal", error) ||
        (wait && !succeeded(sd_journal_get_fd(journal), "watch the journal", error)) ||
        !succeeded(add_matches(journal, argv[1], network), "search the journal", error) ||
        !succeeded(seek(journal, cursor, g_ascii_strtoull(argv[2], NULL, 10)), "find the cursor",
                   error))
        return NULL;
    GVariantBuilder entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(network ? "aa{sv}" : "a(tss)"));
    gint64 deadline = g_get_monotonic_time() + (wait ? WAIT_SECONDS * G_TIME_SPAN_SECOND : 0);
    for (gint64 left = 0; add_entries(journal, network, &entries) == 0 &&
                          (left = deadline - g_get_monotonic_time()) > 0;)
        if (sd_journal_wait(journal, left) < 0)
            break;
    g_autofree char *last = NULL;
    return g_variant_new("(@*s)", g_variant_builder_end(&entries),
                         sd_journal_get_cursor(journal, &last) < 0 ? cursor : last);
}

int main(int argc, char **argv) {
    if (argc != 6 || !id_is_valid(argv[1]))
        return EXIT_USAGE;
    alarm(HELPER_SECONDS_MAX);
    g_autoptr(GError) error = NULL;
    GVariant *batch = read_batch(argv, &error);
    return helper_answer(batch, error);
}
