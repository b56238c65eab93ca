/* The input is a message to the keeper from those that it does not trust, the gate and the scanner:
 * an a{sv} in GVariant's text form, or else the bytes of one. */
#include <setjmp.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "daemon/keeper/keeper.h"
#include "tests/fuzz/fuzz.h"

static jmp_buf given_up;

void keeper_fail(const Keeper *keeper, const GError *error) {
    assert_printable(error->message);
    g_error_free((GError *)error);
    longjmp(given_up, 1);
}

void commands_add_note(Keeper *keeper, const char *note) {
    assert_printable(note);
}

void commands_add_refusal(Keeper *keeper, const char *note) {
    assert_printable(note);
}

bool covers_apply(Keeper *keeper, GVariant *list, GError **error) {
    return true;
}

void singles_refresh(Keeper *keeper) {
}

bool watchers_open(int *folders, int *writes, GError **error) {
    g_assert_not_reached();
}

bool writes_watch(Keeper *keeper, GError **error) {
    g_assert_not_reached();
}

void peers_publish(Keeper *keeper) {
    assert_printable(keeper->scanner.warning ? keeper->scanner.warning : "");
    FOR_EACH (Notice, notice, keeper->scanner.notices)
        assert_printable(notice->text);
}

Origin writes_find_origin(Keeper *keeper, const FileIdentity *file, gint64 examined_at,
                          gint64 since) {
    return 0;
}

WRAP(int, sd_journal_sendv, const struct iovec *fields, int count) {
    for (int i = 0; i < count; i++)
        g_assert_null(memchr(fields[i].iov_base, '\n', fields[i].iov_len));
    return 0;
}

WRAP(bool, variant_save, const char *path, GVariant *value, bool durable, GError **error) {
    g_variant_unref(g_variant_ref_sink(value));
    return true;
}

/* Gives the keeper's end of a channel that holds the message, and then says that all is settled. */
static int channel_with(GVariant *message, int *other_end) {
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    GVariantBuilder body = DICT_BUILDER;
    FOR_EACH_CHILD (entry, message)
        g_variant_builder_add_value(&body, entry);
    g_assert_true(channel_send(ends[1], dict_string(message, "type"), &body, NULL, 0, NULL));
    g_assert_true(channel_send(ends[1], "settled", NULL, NULL, 0, NULL));
    *other_end = ends[1];
    return ends[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Keeper keeper = {.id = "0123456789ab", .scanner.requests = -1};
    if (!keeper.plan) {
        g_autoptr(Spec) spec = spec_new();
        g_autoptr(Policy) policy = policy_new_default();
        keeper.plan = plan_for_ana(spec, policy, NULL);
    }
    g_autofree char *text = text_from_bytes(size ? (const char *)data : "", size);
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(GVariant) parsed = g_variant_parse(G_VARIANT_TYPE_VARDICT, text, NULL, NULL, NULL);
    g_autoptr(GVariant) raw = variant_from_bytes(G_VARIANT_TYPE_VARDICT, bytes);
    auto_fd_pair senders[2] = {-1, -1};
    keeper.gate.channel = channel_with(parsed ? parsed : raw, &senders[0]);
    keeper.scanner.channel = channel_with(parsed ? parsed : raw, &senders[1]);
    gate_drain(&keeper);
    if (setjmp(given_up) == 0)
        scanner_settle(&keeper, 0);
    fd_clear(&keeper.gate.channel);
    fd_clear(&keeper.scanner.channel);
    return 0;
}
