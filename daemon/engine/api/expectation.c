#include "daemon/engine/api/expectation.h"

#include "common/base/process.h"
#include "common/wire/ahead.h"
#include "common/wire/bus-message.h"
#include "daemon/engine/api/options.h"
#include "daemon/engine/core/manager.h"

typedef struct {
    Call *call; /* until it is answered */
    Gather *answers;
    char *sender;
    gint64 began;
    Account *account;
} Expectation;

/* Each user's latest. */
static GHashTable *by_uid;
static gint64 outdated_at;

static void expectation_free(void *data) {
    g_autofree Expectation *expectation = data;
    g_free(expectation->sender);
    account_free(expectation->account);
}

static void on_heard(void *data, const GError *error) {
    Expectation *expectation = data;
    void *uid = GUINT_TO_POINTER(expectation->call->caller);
    call_finish(g_steal_pointer(&expectation->call), NULL, error);
    if (!by_uid)
        by_uid = g_hash_table_new_full(NULL, NULL, NULL, expectation_free);
    if (error)
        expectation_free(expectation);
    else
        g_hash_table_insert(by_uid, uid, expectation);
}

static void on_account(void *data, GVariant *result, const GError *error) {
    Expectation *expectation = data;
    expectation->account = error ? NULL : account_from_variant(result);
    gather_done(expectation->answers, error);
}

int method_expect(sd_bus_message *message, void *data, sd_bus_error *unused) {
    g_autoptr(GError) error = NULL;
    const char *project = "";
    Call *call = NULL;
    sd_bus_message_read(message, "s", &project);
    if (!options_read_none(message, &error) || !(call = call_hold(message, &error)))
        return message_fail(message, error);
    if (manager.host->spares)
        manager.host->spares->alert(call->caller, project);
    Expectation *expectation = g_new(Expectation, 1);
    *expectation =
        (Expectation){call, gather_new(on_heard, expectation),
                      g_strdup(sd_bus_message_get_sender(message)), g_get_monotonic_time()};
    g_autofree char *user = g_strdup_printf("%u", call->caller);
    manager.host->authorize(call, ARGV(ACTION_CREATE), gather_done,
                            gather_add(expectation->answers));
    manager.host->find_account(call->caller, user, on_account, expectation);
    return 1;
}

Account *expectation_take(const Call *call) {
    Expectation *latest =
        by_uid ? g_hash_table_lookup(by_uid, GUINT_TO_POINTER(call->caller)) : NULL;
    if (!latest || g_strcmp0(latest->sender, sd_bus_message_get_sender(call->message)) != 0 ||
        latest->began <= MAX(outdated_at, g_get_monotonic_time() - DUE_MILLISECONDS * 1000L))
        return NULL;
    return g_steal_pointer(&latest->account);
}

void expectations_outdate(void) {
    outdated_at = g_get_monotonic_time();
}
