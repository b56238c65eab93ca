#include "daemon/engine/api/call-queue.h"

#include "common/base/quantity.h"
#include "common/wire/bus-message.h"
#include "common/wire/bus-names.h"
#include "daemon/engine/core/manager.h"

enum { CALLERS_KEPT = 4096, PLACES_MAX = 256, TAKING_USEC = 5000 };

/* A line that overflows is closed until the flood has ended. */
enum { CLOSED_USEC = 500000, CALLS_THAT_KEEP_CLOSED = 128 };

/* A large call takes several places, up to half of them. */
#define PLACE_BYTES (256 * KIB)

typedef struct {
    sd_bus_message *message;
    unsigned places;
} Waiting;

typedef struct {
    uid_t uid;
    GQueue calls; /* of Waiting */
    unsigned places;
    gint64 closed_until;
    unsigned refusals; /* since that was set */
} Line;

/* The bus never reuses a unique name, so an entry cannot go stale. */
static GHashTable *uid_by_sender;
static GHashTable *line_by_uid;
static GHashTable *line_by_sender; /* until the bus has said whose it is */
static GHashTable *due;            /* of uids, by message */
static GQueue turns;               /* of each user's Line that has calls */
static sd_event_source *server;
static gint64 flooded_until;

static void schedule_turn(void);

static void refuse(sd_bus_message *message) {
    static const GError *refusal;
    GError *error = NULL;
    if (!refusal) {
        error_set(&error, ERROR_LIMIT_EXCEEDED,
                  "your calls come faster than cordond can answer them");
        error_add_hint(&error, "This one was not carried out. Have fewer than %d waiting at once.",
                       PLACES_MAX);
        refusal = error;
    }
    message_fail(message, refusal);
}

static sd_bus_message *take_first(Line *line) {
    g_autofree Waiting *first = g_queue_pop_head(&line->calls);
    line->places -= first->places;
    return first->message;
}

/* To serve what a flood has queued would load the machine for seconds, so all of that goes too. */
static void close_line(Line *line) {
    flooded_until = line->closed_until = g_get_monotonic_time() + CLOSED_USEC;
    line->refusals = 0;
    g_queue_remove(&turns, line);
    while (line->calls.length > 0) {
        g_autoptr(sd_bus_message) message = take_first(line);
        refuse(message);
    }
}

static bool join(Line *line, sd_bus_message *message) {
    bool is_open = g_get_monotonic_time() >= line->closed_until;
    unsigned places = 1;
    if (is_open && line->calls.length > 0)
        places += message_weigh(message, (PLACES_MAX / 2 - 1) * PLACE_BYTES) / PLACE_BYTES;
    if (is_open && line->places + places <= PLACES_MAX) {
        line->places += places;
        g_queue_push_tail(&line->calls, g_memdup2(&(Waiting){sd_bus_message_ref(message), places},
                                                  sizeof(Waiting)));
        return true;
    }
    if (is_open || ++line->refusals >= CALLS_THAT_KEEP_CLOSED)
        close_line(line);
    refuse(message);
    return false;
}

static void join_line_of(uid_t uid, sd_bus_message *message) {
    Line *line = g_hash_table_lookup(line_by_uid, GUINT_TO_POINTER(uid));
    if (!line)
        g_hash_table_insert(line_by_uid, GUINT_TO_POINTER(uid),
                            line = g_memdup2(&(Line){uid}, sizeof(Line)));
    if (join(line, message) && line->calls.length == 1) {
        g_queue_push_tail(&turns, line);
        schedule_turn();
    }
}

static int on_uid(sd_bus_message *reply, void *sender, sd_bus_error *unused) {
    guint32 uid = 0;
    bool is_known =
        !sd_bus_message_is_method_error(reply, NULL) && sd_bus_message_read(reply, "u", &uid) > 0;
    if (g_hash_table_size(uid_by_sender) >= CALLERS_KEPT)
        g_hash_table_remove_all(uid_by_sender);
    if (is_known)
        g_hash_table_insert(uid_by_sender, g_strdup(sender), GUINT_TO_POINTER(uid));

    for (Line *line = g_hash_table_lookup(line_by_sender, sender); line->calls.length > 0;) {
        g_autoptr(sd_bus_message) message = take_first(line);
        if (is_known && sd_bus_message_rewind(message, true) >= 0)
            join_line_of(uid, message);
        else
            sd_bus_reply_method_errorf(message, SD_BUS_ERROR_ACCESS_DENIED,
                                       "the caller is unknown");
    }
    g_hash_table_remove(line_by_sender, sender);
    return 0;
}

/* On the connection that takes calls, the bus's answer follows all that the sender has queued, so a
 * burst is judged whole. But in a flood it would wait behind that too, as the call itself has. */
static void wait_for_uid(const char *sender, sd_bus_message *message) {
    sd_bus *bus = g_get_monotonic_time() < flooded_until ? manager.side_bus : manager.bus;
    Line *line = g_hash_table_lookup(line_by_sender, sender);
    g_autofree char *key = line ? NULL : g_strdup(sender);
    if (!line && sd_bus_call_method_async(bus, NULL, BUS_DRIVER, BUS_DRIVER_PATH, BUS_DRIVER,
                                          "GetConnectionUnixUser", on_uid, key, "s", sender) >= 0)
        g_hash_table_insert(line_by_sender, g_steal_pointer(&key), line = g_new0(Line, 1));
    if (line)
        join(line, message);
    else
        refuse(message);
}

bool call_queue_is_due(sd_bus_message *message, uid_t *caller) {
    const char *sender = sd_bus_message_get_sender(message);
    void *uid = NULL;
    if (g_hash_table_lookup_extended(due, message, NULL, &uid)) {
        *caller = GPOINTER_TO_UINT(uid);
        return g_hash_table_remove(due, message);
    }
    if (sender && g_hash_table_lookup_extended(uid_by_sender, sender, NULL, &uid))
        join_line_of(GPOINTER_TO_UINT(uid), message);
    else if (sender)
        wait_for_uid(sender, message);
    return false;
}

bool call_queue_resume(sd_bus_message *message, uid_t caller) {
    return sd_bus_enqueue_for_read(manager.bus, message) >= 0 &&
           g_hash_table_insert(due, sd_bus_message_ref(message), GUINT_TO_POINTER(caller));
}

/* After an error, the next read could begin in the middle of a caller's bytes. */
static bool process_one(void) {
    int result = sd_bus_process(manager.bus, NULL);
    if (result < 0) {
        message_print("cannot read from the bus");
        sd_event_exit(manager.loop, EXIT_FAILURE);
        sd_bus_close(manager.bus);
    }
    return result > 0;
}

/* One call for each turn of the loop, after taking in all that has arrived. */
static int serve_next(sd_event_source *source, void *data) {
    gint64 end = g_get_monotonic_time() + TAKING_USEC;
    while (process_one() && g_get_monotonic_time() < end)
        continue;

    Line *line = g_queue_pop_head(&turns);
    g_autoptr(sd_bus_message) message = line ? take_first(line) : NULL;
    if (line && line->calls.length > 0)
        g_queue_push_tail(&turns, line);
    source_clear(&server);
    if (turns.length > 0)
        schedule_turn();
    if (line && call_queue_resume(message, line->uid))
        process_one();
    return 0;
}

/* A new source each time: sd-event runs the oldest first, so a lasting one would starve the
 * rest. */
static void schedule_turn(void) {
    if (!server && sd_event_add_defer(manager.loop, &server, serve_next, NULL) < 0)
        g_error("cannot schedule a call");
}

void call_queue_start(void) {
    uid_by_sender = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    line_by_uid = g_hash_table_new(NULL, NULL);
    line_by_sender = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    due = g_hash_table_new_full(NULL, NULL, message_unref, NULL);
}
