#include "common/wire/log-rows.h"

#include "common/wire/rows.h"

enum { BATCH_BYTES_MAX = 256 * 1024, ENTRY_BYTES = 32 };

typedef struct {
    FieldReader *read;
    void *data;
} Entry;

static char *field_of(const Entry *entry, const char *name) {
    return entry->read(entry->data, name);
}

/* "" if it is missing. `texts` keeps it. */
static const char *text_of(const Entry *entry, const char *name, GPtrArray *texts) {
    char *text = field_of(entry, name);
    g_ptr_array_add(texts, text);
    return text ? text : "";
}

static guint64 number_of(const Entry *entry, const char *name) {
    g_autofree char *text = field_of(entry, name);
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

static GVariant *describe_verdict(const Entry *entry, guint64 time) {
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    return network_log_row_pack(&(NetworkLogRow){
        .time = time,
        .port = (guint32)number_of(entry, "CORDON_PORT"),
        .host = text_of(entry, "CORDON_HOST", texts),
        .verdict = text_of(entry, "CORDON_VERDICT", texts),
        .why = text_of(entry, "CORDON_WHY", texts),
        .rule = text_of(entry, "CORDON_RULE", texts),
    });
}

static GVariant *describe_event(const Entry *entry, guint64 time) {
    static const char *const values[] = {"CORDON_STATE", "CORDON_HEALTH", "CORDON_PROCESS",
                                         "CORDON_HOST", "CORDON_EXIT_CODE"};
    g_autofree char *value = NULL;
    for (size_t i = 0; !value && i < G_N_ELEMENTS(values); i++)
        value = field_of(entry, values[i]);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    return event_row_pack(&(EventRow){
        .time = time,
        .workspace = text_of(entry, "CORDON_WORKSPACE", texts),
        .owner_uid = (guint32)number_of(entry, "CORDON_OWNER_UID"),
        .event = text_of(entry, "CORDON_EVENT", texts),
        .value = value ? value : "",
        .message = text_of(entry, "MESSAGE", texts),
    });
}

static GVariant *describe_call(const Entry *entry, guint64 time) {
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *code = field_of(entry, "CORDON_EXIT_CODE");
    g_autoptr(GVariant) arguments = g_variant_parse(
        G_VARIANT_TYPE("a{ss}"), text_of(entry, "CORDON_ARGUMENTS", texts), NULL, NULL, NULL);
    return audit_row_pack(&(AuditRow){
        .time = time,
        .tool = text_of(entry, "CORDON_TOOL", texts),
        .arguments = arguments,
        .duration_usec = number_of(entry, "CORDON_DURATION_USEC"),
        .outcome = text_of(entry, "CORDON_OUTCOME", texts),
        .exit_code = code ? (gint32)g_ascii_strtoll(code, NULL, 10) : -1,
        .guard = text_of(entry, "CORDON_GUARD", texts),
        .output = text_of(entry, "CORDON_OUTPUT", texts),
    });
}

static GVariant *describe_line(const Entry *entry, guint64 time) {
    g_autofree char *event = field_of(entry, "CORDON_WORKSPACE_ID");
    g_autofree char *message = field_of(entry, "MESSAGE");
    return g_variant_new("(tss)", time, event ? "cordon" : "service", message ? message : "");
}

void log_batch_init(LogBatch *batch, const char *what) {
    *batch = (LogBatch){what};
    g_variant_builder_init(&batch->rows,
                           G_VARIANT_TYPE(g_str_equal(what, "lines") ? "a(tss)" : "aa{sv}"));
}

bool log_batch_add(LogBatch *batch, guint64 time, FieldReader *read, void *entry) {
    const Entry fields = {read, entry};
    GVariant *row = g_str_equal(batch->what, "network")  ? describe_verdict(&fields, time)
                    : g_str_equal(batch->what, "audit")  ? describe_call(&fields, time)
                    : g_str_equal(batch->what, "events") ? describe_event(&fields, time)
                                                         : describe_line(&fields, time);
    batch->size += ENTRY_BYTES + g_variant_get_size(row);
    g_variant_builder_add_value(&batch->rows, row);
    return batch->size < BATCH_BYTES_MAX;
}

GVariant *log_batch_end(LogBatch *batch, const char *cursor) {
    return g_variant_new("(@*s)", g_variant_builder_end(&batch->rows), cursor);
}
